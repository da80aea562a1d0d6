"""One Translator interface and one module per translation method."""
