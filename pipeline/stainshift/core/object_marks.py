"""The pictures in which a segmenter's objects on a whole image are stored for the report.

Each is (H, W) uint8, covers the image, and has a bit for each kind of object. Touching objects are a pixel
apart.
"""

FOUND, FALSE, MISSED = 1, 2, 4
UNCHECKED = 8
"""A predicted object on an image without annotations."""
MOST_SIDE_PX = 3000
