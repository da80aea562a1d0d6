"""The sentences of the methods text, with a module for each of its paragraphs."""
