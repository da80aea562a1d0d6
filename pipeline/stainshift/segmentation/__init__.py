"""The `Segmenter` interface, its implementations, and applying one to a whole slide."""
