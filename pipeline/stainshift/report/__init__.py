"""Tables, figures and the page, drawn from `results/` alone."""
