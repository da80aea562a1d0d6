"""The settings of the built-in kinds of segmenter. The registry imports every module in this folder."""
