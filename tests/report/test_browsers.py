"""What a reader does with the report, in Chromium and in Firefox, on drawn slides with known errors."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

from browser import broken_links, cut_off, opened
from readers import in_chromium, in_firefox
from spotted import RADIUS, SLIDES, WIDTH, centre, spotted_study
from stainshift.core.object_marks import FALSE, FOUND, MISSED, UNCHECKED

pytestmark = pytest.mark.study
MPP = 3
LOADED = "enlarged.open && largePicture.complete && largePicture.naturalWidth"


@pytest.fixture(scope="module")
def spotted(tmp_path_factory):
    return spotted_study(tmp_path_factory.mktemp("spotted"))


@pytest.fixture(scope="module", params=[in_chromium, in_firefox])
def browser(request, spotted):
    with request.param(spotted) as reader:
        yield reader


@pytest.fixture
def page(browser, spotted):
    browser.goto("about:blank")
    browser.resize(1366, 768)
    browser.goto(spotted.as_uri())
    return browser


def test_each_object_is_stored_as_found_missed_or_false_and_without_annotations_as_unchecked(spotted):
    index = pd.read_csv(spotted.parent / "found/index.csv").set_index("sample")
    for name, (stain, _, found, missed, false) in SLIDES.items():
        with np.load(spotted.parent / "found" / index.at[name, "file"]) as pictures:
            marks = pictures[str(index.at[name, "image"])]
        wanted = [UNCHECKED if stain == "Silver" else FOUND] * found + [MISSED] * missed + [FALSE] * false
        assert [marks[centre(number)[::-1]] for number in range(6)] == [*wanted, *[0] * 6][:6]
    assert index.loc[["sure", "doubtful"], "objects"].tolist() == [3, 2]
    assert index.at["sure", "confidence"] > index.at["doubtful", "confidence"] + 0.1


def test_nothing_is_cut_off_and_each_link_leads_somewhere(spotted):
    with opened(spotted) as page:
        assert cut_off(page) + broken_links(page, spotted) == []


def test_the_first_screen_has_the_model_its_test_score_its_command_and_its_worst_slide(page):
    text = page.text(".answer")
    assert page.text(".answer h2") == "HE: use the segmenter dark without translation"
    assert page.text(".answer .score").startswith("Test F1 0.7") and "Validation" not in text
    assert "On 3 test images, it finds 8 of 12 objects, and 2 false ones." in text
    assert "Worst slide: poor (F1 0.28; 1 found, 3 missed, 2 false)." in text
    assert page.text(".answer pre").startswith("stainshift segment models/dark-PAS-")
    assert page.box(".answer")["bottom"] < page.js("innerHeight") and len(text.split()) < 100
    assert page.box(".answer img")["width"] > 300

    page.resize(390, 844)
    assert page.box(".answer pre")["bottom"] < page.js("innerHeight")
    assert page.js("document.documentElement.scrollWidth <= innerWidth")


def test_slides_are_listed_worst_first_by_f1_or_by_confidence(page):
    names = page.each("section.slides", "[...part.querySelectorAll('strong')].map(name => name.innerText)")
    assert names == [["poor", "fair", "perfect", "chooser"], ["doubtful", "sure"], ["home"]]
    labelled, unlabelled, _ = page.texts("section.slides")
    assert "1 found, 3 missed, 2 false" in labelled
    assert "confidence 0." in unlabelled and "outlined by the model" in unlabelled


def test_an_enlarged_slide_has_its_name_legend_scale_and_neighbours(page):
    page.click("a.worst")
    page.wait_until(LOADED)
    assert page.text("#enlarged-name").startswith("poor (test)")
    screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)
    keys = page.each("#enlarged .legend span", "[part.innerText.trim(), part.firstChild.style.borderColor]")
    box, (_, _, found, missed, false) = page.box("#enlarged img"), SLIDES["poor"]
    for number, kind in enumerate(["found"] * found + ["missed"] * missed + ["false"] * false):
        (x, y), zoom = centre(number), box["width"] / WIDTH
        left = round(box["x"] + (x - RADIUS - 2) * zoom)
        across_rim = screen[round(box["y"] + y * zoom), left : left + round(5 * zoom)]
        distances = {
            name: np.abs(across_rim - ImageColor.getrgb(colour)).sum(axis=1).min() for name, colour in keys
        }
        assert min(distances, key=distances.get) == kind and distances[kind] < 100

    for _ in ("fitted", "zoomed"):
        length_um = float(page.text("#enlarged-scale").removesuffix(" µm"))
        share = page.box("#enlarged-scale")["width"] / page.box("#enlarged img")["width"]
        assert share == pytest.approx(length_um / (WIDTH * MPP), rel=0.02)
        page.click("#enlarged img")
    page.click("#enlarged-next")
    assert (page.text("#enlarged-name strong"), page.text("#enlarged-place")) == ("fair", "2 of 4")
    page.press_left()
    page.click("#enlarged-outlines")
    assert page.text("#enlarged-name strong") == "poor" and "plain-" in page.js("largePicture.src")


def test_back_closes_a_picture_and_keeps_the_readers_place(page, spotted):
    last, link = "#as-read figure:last-child img", "a[href='provenance.json']"
    page.click("#as-read summary")
    page.click(last)
    place = page.box(last)["y"]
    page.back()
    page.wait_until("!enlarged.open")
    assert page.js("location.href") == spotted.as_uri() and page.box(last)["y"] == pytest.approx(place, abs=2)

    page.each(link, "part.scrollIntoView() ?? null")
    place = page.box(link)["y"]
    page.goto((spotted.parent / "report-pictures/slide-1.jpg").as_uri())
    page.back()
    assert page.sees(last) and page.box(link)["y"] == pytest.approx(place, abs=2)


def test_mailed_alone_it_says_which_links_need_the_folder(page, spotted, tmp_path):
    page.wait_until("beside.complete")
    assert not page.sees("#alone, .needs-folder")
    page.goto(shutil.copy(spotted, tmp_path / "alone.html").as_uri())
    page.wait_until("isAlone()")
    assert page.sees("#alone")
    assert "tables/cohort.csv" in page.each("#table-cohort a.needs-folder", "part.title")[0]
    assert set(page.each("a[href]", "part.getAttribute('href')[0]")) == {"#"}
    page.click("a.worst")
    page.wait_until(LOADED)
    assert page.sees("#enlarged-small") and not page.sees("#enlarged-outlines")


def test_print_leaves_out_an_open_picture_and_keeps_a_caption_with_its_table(page):
    page.click("a.worst")
    page.wait_until(LOADED)
    # Firefox cannot be told to act as a printer, so the rules for print are switched on.
    page.js(
        "for (const rule of document.styleSheets[0].cssRules)"
        "    if (rule.media?.mediaText === 'print') rule.media.mediaText = 'all'"
    )
    assert not page.sees("#enlarged")
    assert set(page.each("table", "getComputedStyle(part.closest('figure')).breakInside")) == {"avoid"}
