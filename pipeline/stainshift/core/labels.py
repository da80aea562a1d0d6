"""The values of a label image, and the name of the class of outlines that have none."""

BACKGROUND = 0
OBJECT = 1
IGNORED = 255
"""Neither learnt from nor scored."""
UNCLASSIFIED = "unclassified"
"""The class of an outline that was given none."""
