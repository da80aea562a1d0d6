"""The phantom cohort of a study, which is drawn when its settings or its code have changed."""

from functools import partial
from pathlib import Path

from stainshift.config.study import PhantomSettings
from stainshift.core.code_keys import code_key
from stainshift.core.errors import Problem
from stainshift.core.hashing import digest
from stainshift.store.format_1 import listed_hashes
from stainshift.store.outputs import Output, Source, why_stale


def draw_cohort(sheet: Path, settings: PhantomSettings) -> None:
    """Draw the slides beside the sheet, unless they are there already."""
    output = Output(sheet.parent, "phantom", partial(listed_hashes, [sheet.parent / ".phantom.sha256"]))
    key = digest(settings.model_dump(), code_key(__name__))
    # A user may have edited or deleted some of the files on purpose.
    if sheet.exists() and not why_stale(output.record.made_from, lambda _: key):
        return
    if output.is_users(sheet):
        raise Problem(
            f"{sheet} is not the phantom's sheet, or has been edited, and drawing the phantom would "
            "overwrite it. Remove the key `phantom` to go on with it, or move it away."
        )
    from stainshift.slides.synthetic.drawing import draw  # Takes a second, which later launches are spared.

    with output.writing([Source("the phantom", key)]):
        draw(sheet, settings)
