"""Network architectures, free of training and file handling."""
