"""What the Snakefile and its rules call: files in, files out."""
