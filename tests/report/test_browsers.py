"""What a reader does with the report, in Chromium and in Firefox, on drawn slides with known errors."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

from browser import BROWSERS, broken_links, cut_off, launched, visiting
from spotted import RADIUS, SLIDES, WIDTH, centre, spotted_study
from stainshift.core.object_marks import FALSE, FOUND, MISSED, UNCHECKED

pytestmark = pytest.mark.study
MPP = 3


@pytest.fixture(scope="module")
def spotted(tmp_path_factory):
    return spotted_study(tmp_path_factory.mktemp("spotted"))


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launched(request.param) as browser:
        yield browser


@pytest.fixture
def page(browser, spotted):
    with visiting(browser, spotted) as page:
        yield page


def names(section):
    return section.locator("figcaption strong").all_text_contents()


def wait_for_picture(page):
    page.wait_for_function("enlarged.open && largePicture.complete && largePicture.naturalWidth")


def test_each_object_is_stored_as_found_missed_or_false_and_without_annotations_as_unchecked(spotted):
    index = pd.read_csv(spotted.parent / "found/index.csv").set_index("sample")
    for name, (stain, _, found, missed, false) in SLIDES.items():
        with np.load(spotted.parent / "found" / index.at[name, "file"]) as pictures:
            marks = pictures[str(index.at[name, "image"])]
        wanted = [UNCHECKED if stain == "Silver" else FOUND] * found + [MISSED] * missed + [FALSE] * false
        assert [marks[centre(number)[::-1]] for number in range(6)] == [*wanted, *[0] * 6][:6]
    assert index.loc[["sure", "doubtful"], "objects"].tolist() == [3, 2]
    assert index.at["sure", "confidence"] > index.at["doubtful", "confidence"] + 0.1


def test_the_first_screen_has_the_model_its_test_score_its_command_and_its_worst_slide(page):
    first = page.locator(".answer").first
    assert first.locator("h2").inner_text() == "HE: use the segmenter dark without translation"
    text = first.inner_text()
    assert first.locator(".score").inner_text().startswith("Test F1 0.7") and "Validation" not in text
    assert "On 3 test images, it finds 8 of 12 objects, and 2 false ones. Worst: poor (F1 0.2" in text
    assert first.locator("pre").inner_text().startswith("stainshift segment models/dark-PAS-")
    box = first.bounding_box()
    assert box["y"] + box["height"] < 768 and first.locator("img").is_visible() and len(text.split()) < 130

    page.set_viewport_size({"width": 390, "height": 844})
    assert first.locator("pre").bounding_box()["y"] < 800
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_slides_are_listed_worst_first_by_f1_or_by_confidence(page, spotted):
    labelled, unlabelled, source = page.locator("section.slides").all()
    assert names(labelled) == ["poor", "fair", "perfect", "chooser"]
    assert "1 found, 3 missed, 2 false" in labelled.locator("figcaption").first.inner_text()
    assert (names(unlabelled), names(source)) == (["doubtful", "sure"], ["home"])
    assert "confidence 0." in unlabelled.inner_text() and "outlined by the model" in unlabelled.inner_text()
    assert broken_links(page, spotted) == []


def test_an_enlarged_slide_has_its_name_legend_scale_and_neighbours(page):
    page.locator("a.worst").first.click()
    wait_for_picture(page)
    dialog, picture = page.locator("#enlarged"), page.locator("#enlarged img")
    assert page.inner_text("#enlarged-name").startswith("poor (test)")
    shown = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("RGB")).astype(int)
    zoom, (_, _, found, missed, false) = shown.shape[1] / WIDTH, SLIDES["poor"]
    legend = {
        key.inner_text().strip(): ImageColor.getrgb(key.locator("i").evaluate("key => key.style.borderColor"))
        for key in dialog.locator(".legend span").all()
    }
    for number, kind in enumerate(["found"] * found + ["missed"] * missed + ["false"] * false):
        x, y = centre(number)
        across_rim = shown[round(y * zoom), round((x - RADIUS - 2) * zoom) : round((x - RADIUS + 3) * zoom)]
        distances = {name: np.abs(across_rim - colour).sum(axis=1).min() for name, colour in legend.items()}
        assert min(distances, key=distances.get) == kind and distances[kind] < 100

    for _ in ("fitted", "zoomed"):
        length_um = float(page.inner_text("#enlarged-scale").removesuffix(" µm"))
        share = page.locator("#enlarged-scale").bounding_box()["width"] / picture.bounding_box()["width"]
        assert share == pytest.approx(length_um / (WIDTH * MPP), rel=0.02)
        picture.click()
    page.click("#enlarged-next")
    assert (page.inner_text("#enlarged-name strong"), page.inner_text("#enlarged-place")) == (
        "fair",
        "2 of 4",
    )
    page.keyboard.press("ArrowLeft")
    page.uncheck("#enlarged-outlines")
    assert page.inner_text("#enlarged-name strong") == "poor" and "plain-" in picture.get_attribute("src")


def test_back_closes_a_picture_and_keeps_the_readers_place(page, spotted):
    page.click("#as-read summary")
    last = page.locator("#as-read img").last
    last.click()
    place = last.bounding_box()["y"]
    page.evaluate("history.back()")
    page.wait_for_function("!enlarged.open")
    assert page.url == spotted.as_uri() and last.bounding_box()["y"] == place

    link = page.locator("a[href='provenance.json']")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()["y"]
    page.goto("about:blank")
    page.evaluate("history.back()")
    page.wait_for_url(spotted.as_uri())
    page.wait_for_function(
        """place => Math.abs(document.querySelector("a[href='provenance.json']").getBoundingClientRect().y - place) < 2""",
        arg=place,
    )
    assert last.is_visible()


def test_mailed_alone_it_says_which_links_need_the_folder(page, spotted, tmp_path):
    assert not page.is_visible("#alone") and not page.locator("a.needs-folder").count()
    page.goto(shutil.copy(spotted, tmp_path / "alone.html").as_uri())
    page.wait_for_selector("#alone")
    assert "tables/cohort.csv" in page.locator("#table-cohort a.needs-folder").first.get_attribute("title")
    assert page.evaluate("[...document.links].every(link => link.getAttribute('href')[0] === '#')")
    page.locator("a.worst").first.click()
    wait_for_picture(page)
    assert page.is_visible("#enlarged-small") and not page.is_visible("#enlarged-outlines")


def test_print_leaves_out_an_open_picture_and_keeps_a_caption_with_its_table(page):
    page.locator("a.worst").first.click()
    wait_for_picture(page)
    # Firefox cannot be told to act as a printer, so the rules for print are switched on.
    page.evaluate(
        """for (const rule of document.styleSheets[0].cssRules)
            if (rule.media?.mediaText === "print") rule.media.mediaText = "all" """
    )
    assert not page.is_visible("#enlarged")
    breaks = "tables => tables.map(table => getComputedStyle(table.closest('figure')).breakInside)"
    assert set(page.locator("table").evaluate_all(breaks)) == {"avoid"}


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_nothing_is_cut_off_on_a_screen_or_on_paper(page):
    assert cut_off(page) == []
