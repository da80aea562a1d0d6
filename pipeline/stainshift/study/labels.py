"""The values of a label image."""

BACKGROUND = 0
OBJECT = 1
IGNORED = 255
"""Neither learnt from nor scored."""
