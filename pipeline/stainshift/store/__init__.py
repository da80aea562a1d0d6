"""What a study keeps on the disk, and which weights each result was made from."""
