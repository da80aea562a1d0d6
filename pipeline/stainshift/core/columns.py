"""The columns that say what a row of a result file is about."""

DIRECTION = ["image_stain", "model_stain"]
"""Images of one stain, before the models of another."""
TRANSLATOR = [*DIRECTION, "method", "method_seed"]
"""One seed of a method, in one direction."""
TRANSLATION = [*TRANSLATOR, "epoch"]
"""A translator, finished or at one of its snapshots."""
SCORED_TRANSLATION = [*TRANSLATION, "model_recipe"]
"""A translation, and the recipe of the segmenters that score it."""
RUN = [*SCORED_TRANSLATION, "model_seed"]
"""A translation with one segmenter."""

IMAGE = ["split", "sample", "patient"]
"""The image that a row was measured on."""

CLASS_AND_FOLD = ["class", "fold"]
"""Empty in a study with one unnamed class and without folds. Format 1 may lack them."""
FOUND_PICTURES = [*RUN, *IMAGE, "fold", "file", "image", "objects", "confidence"]
"""The index of `results/found/`. Only an image without annotations has the last two."""
OF_PATIENT = ["patient", "stain", "class"]
"""The slides that are pooled into one row of `patients.csv`."""
FOUND_COLUMNS = {
    "objects": [
        *("sample", "class", "object", "area_um2", "x", "y"),
        *("confidence", "perimeter_um", "diameter_um", "circularity", "patient", "stain"),
    ],
    "slides": [
        *(
            "sample",
            "class",
            "objects",
            "object_area_um2",
            "tissue_mm2",
            "least_object_um2",
            "file",
            "edited",
        ),
        *("patient", "stain", "objects_per_mm2", "specks", "confidence"),
    ],
    "patients": [
        *OF_PATIENT,
        *("slides", "objects", "object_area_um2", "tissue_mm2", "objects_per_mm2"),
        *("specks", "confidence", "edited"),
    ],
}
"""The tables of what a segmenter has found on whole slides. The sheet's other columns follow these."""
FOUND_NAMES = {column for columns in FOUND_COLUMNS.values() for column in columns}

LIKENESS = ["taken_for_destination", "untranslated_taken", "real_destination_taken"]
"""The shares of held-out patches that a classifier takes for the destination stain: translated ones, and as
controls the real ones of both stains. They are columns of `checks.csv`, which format 1 may lack."""
CHANGES = ["erased", "invented"]
"""What a translation can do to an object: columns of `label_free.csv`, and kinds of pictures."""
ON_FIELDS = [
    "outline_f1",
    "encoder_kid",
    "encoder_frechet",
    "objects",
    *CHANGES,
    "labelled_f1",
    "field_splits",
]
"""The last columns of `label_free.csv`. They need a pretrained segmenter, and format 1 may lack them."""
