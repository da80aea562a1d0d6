"""Images, their annotations, tissue masks and patches."""
