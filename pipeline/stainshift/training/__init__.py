"""One training loop, the model store, and a short recipe per model."""
