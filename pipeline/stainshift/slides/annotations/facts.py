"""What an image's annotation holds, and whether it fits the image."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from stainshift.cohort.samples import Facts
from stainshift.config.annotations import CHECKED, Classes, Role, folded
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.core.wording import counted
from stainshift.slides.annotations.annotation import Annotation, read_annotation
from stainshift.slides.annotations.corrected import PREDICTED
from stainshift.slides.annotations.outline import Outline, Reading
from stainshift.slides.slide import Slide
from stainshift.slides.tissue.mask import Tissue


def with_annotation(facts: Facts, annotation: Path, slide: Slide, tissue: Tissue, classes: Classes) -> Facts:
    notes = list(facts.notes)
    reading = read_annotation(annotation, slide, classes)
    outlines = reading.outlines
    selected = Annotation.select(outlines, classes, slide)
    notes += _outside_notes(outlines, slide, annotation.name) + _glass_notes(selected, slide, tissue)
    checked_px = _checked_px(reading, selected, classes)
    facts = facts.model_copy(update={"predicted_on": reading.predicted_on, "checked_px": checked_px})
    if reading.edits_only:
        notes.append(_edits_note(len(selected.foreground.shapes), annotation.name))
    was_predicted = reading.predicted_on or any(folded(o.label or "") == PREDICTED for o in outlines)
    if was_predicted and not (reading.edits_only or selected.regions.shapes):
        notes.append(
            f"{annotation.name} comes from a segmenter, but has none of its outlines' ids, so it is taken as "
            f"complete. If you have checked only a part, draw a rectangle of the class {CHECKED} around that."
        )
    if checked_px == 0:
        return facts.model_copy(update={"notes": tuple(notes)})
    if classes.region and not selected.regions.shapes:
        notes.append(f"{annotation.name} has no outline of the region_classes, so it is taken as complete.")
    objects = len(selected.object_centres())
    if not objects and checked_px is None:
        notes.append(f"{annotation.name} has no objects, so all of the image's tissue counts as background.")
    roles = [classes.role(outline.label, outline.stated) for outline in outlines]
    if reading.is_mask:  # Once the study names the objects' values, the others are background.
        roles = ["other" if role == "unnamed" else role for role in roles]
    with_roles = list(zip(outlines, roles, strict=True))
    each_class = [selected.of_class(number) for number in range(1, len(classes.groups) + 1)]
    grouping = [f"classes {digest(classes.groups)}"] if classes.groups else []
    return facts.model_copy(
        update={
            "objects": objects,
            "annotated_px": round(selected.area_px(), 1),
            "by_class": tuple((len(own.object_centres()), round(own.area_px(), 1)) for own in each_class),
            "roles": _keyed_roles(with_roles),
            "annotation_reading": ", ".join([*reading.departures, *grouping]),
            "classes": {outline.label: role for outline, role in with_roles if outline.label},
            "inside_objects": _inside(
                [outline for outline, role in with_roles if role == "unnamed"], selected
            ),
            "taken_as_objects": reading.taken_as_objects,
            "mask_value": reading.mask_value,
            "notes": tuple(notes),
        }
    )


def _checked_px(reading: Reading, annotation: Annotation, classes: Classes) -> float | None:
    """Return the area that counts of a corrected file, or None if all of it does or it is no such file."""
    is_corrected = reading.predicted_on or any(classes.is_checked(o.label) for o in reading.outlines)
    if reading.edits_only or (is_corrected and annotation.regions.shapes):
        return round(shapely.union_all(annotation.regions.shapes).area, 1)
    return None


def _edits_note(edits: int, file_name: str) -> str:
    counts = (
        f"only the {counted(edits, 'outline')} that you drew or changed, and the rim of each, count"
        if edits
        else "no outline in it is drawn or changed, so the image stays unlabelled"
    )
    return (
        f"{file_name} holds a segmenter's outlines, and {counts}. To have deleted and accepted outlines "
        f"count too, draw a rectangle of the class {CHECKED} around what you have checked."
    )


def _keyed_roles(outlines: list[tuple[Outline, Role]]) -> dict[str, Role]:
    """The roles as keys hold them: no more than decides the labels.

    That is one role for each stated class, or one for each of its labels if these differ in role.
    """
    objects = shapely.STRtree([outline.shape for outline, role in outlines if role == "foreground"])
    holes = [outline.shape for outline, role in outlines if role == "hole"]
    holes_cut = any(len(objects.query(hole, how)) for hole in holes for how in ("within", "overlaps"))
    by_stated: dict[str, dict[str | None, Role]] = defaultdict(dict)
    for outline, role in outlines:
        if outline.stated:
            changes_nothing = role == "unnamed" or (role == "hole" and not holes_cut)
            by_stated[outline.stated][outline.label] = "other" if changes_nothing else role
    keyed: dict[str, Role] = {}
    for stated, roles in by_stated.items():
        alike = len(set(roles.values())) == 1
        keyed |= {stated if alike else f"{stated}: {label}": role for label, role in roles.items()}
    return keyed


def _inside(outlines: list[Outline], annotation: Annotation) -> tuple[str, ...]:
    """The classes of the outlines whose middle lies in a larger object."""
    objects = annotation.foreground
    found = set()
    for outline in outlines:
        around = objects.index.query(outline.shape.point_on_surface(), "intersects")
        if outline.label and any(objects.shapes[i].area > outline.shape.area for i in around):
            found.add(outline.label)
    return tuple(sorted(found))


def _outside_notes(outlines: list[Outline], slide: Slide, file_name: str) -> list[str]:
    frame = shapely.box(0, 0, slide.width, slide.height)
    outside = sum(not frame.intersects(outline.shape) for outline in outlines)
    if outside:
        raise Problem(
            f"{file_name}: {outside} of {len(outlines)} outlines lie outside {slide.name}. Check that they "
            "were drawn on this image, in full-resolution pixels."
        )
    spilling = sum((outline.shape & frame).area < outline.shape.area / 2 for outline in outlines)
    return [f"{file_name}: {spilling} outlines lie mostly outside the image."] if spilling else []


def _glass_notes(annotation: Annotation, slide: Slide, tissue: Tissue) -> list[str]:
    cell_px = tissue.mpp / slide.mpp
    on_glass = 0
    for shape in annotation.foreground.shapes:
        left, top, right, bottom = shape.bounds
        xs, ys = np.meshgrid(np.linspace(left, right, 16), np.linspace(top, bottom, 16))
        inside = shapely.contains_xy(shape, xs, ys)
        rows = np.minimum(ys[inside] / cell_px, tissue.mask.shape[0] - 1).astype(int)
        columns = np.minimum(xs[inside] / cell_px, tissue.mask.shape[1] - 1).astype(int)
        on_glass += int(2 * tissue.mask[rows, columns].sum() < inside.sum())
    if not on_glass:
        return []
    return [
        f"{on_glass} of {len(annotation.foreground.shapes)} outlines on {slide.name} lie mostly on glass. "
        "Check that the annotation belongs to this image."
    ]
