"""The values of a label image, and the name of the class of outlines that have none."""

BACKGROUND = 0
OBJECT = 1
"""The only class, or the first of several."""
PERHAPS = 128
"""In training patches, with a bit added for each class that was not annotated: background or one of those."""
MOST_CLASSES, MOST_PARTLY_ANNOTATED = 32, 7
IGNORED = 255
"""Neither learnt from nor scored."""
UNIT_WEIGHT = 32
"""The byte that stands for a pixel's usual weight in the loss."""
UNCLASSIFIED = "unclassified"
"""The class of an outline that was given none."""
SPECK_SHARE = 0.1
"""A predicted region below this share of the mean training object of its class is not an object."""
