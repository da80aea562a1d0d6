"""MDS1 counts, likelihoods and the statistics derived from them."""
