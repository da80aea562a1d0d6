"""The name that a segmenter of one class gives to its outlines."""

from stainshift.config.annotations import any_mask_value, folded
from stainshift.config.model_spec import NAMELESS
from stainshift.core.labels import UNCLASSIFIED
from stainshift.plan.graph import JobGraph


def class_name(graph: JobGraph) -> str:
    """Return the one class that the study names, or else the one that all its training outlines have."""
    if graph.study.class_names:
        return graph.study.class_names[0]
    annotated = [
        name
        for sample in graph.samples.values()
        for name, role in sample.classes.items()
        if role == "foreground" and sample.split == "train"
    ]
    for names in (graph.study.object_names, annotated):
        spellings = {folded(name): name for name in reversed(names)}
        known = [name for key, name in spellings.items() if key != UNCLASSIFIED and not any_mask_value(key)]
        if len(known) == 1:
            return known[0]
    return NAMELESS
