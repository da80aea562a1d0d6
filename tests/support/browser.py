"""A report in Chromium, without a network."""

import shutil
from contextlib import contextmanager
from urllib.parse import unquote

from playwright.sync_api import sync_playwright

from lab import skip_outside_ci

A4_TEXT_PX = 718
CUT_OFF = """() => [...document.querySelectorAll("html, body *")]
    .filter(part => part.checkVisibility() && !part.closest("#slider .stage"))
    .filter(part => part.getBoundingClientRect().right > innerWidth + 1 || (part.clientWidth && part.scrollWidth > part.clientWidth + 1))
    .map(part => `${part.tagName} in ${part.closest("[id]")?.id}`)"""


@contextmanager
def opened(report):
    """Its page, on a laptop's screen. No script may fail, and nothing may be fetched."""
    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("this test needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, trouble = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request", lambda request: request.url[:5] in ("data:", "file:") or trouble.append(request.url)
        )
        page.goto(report.as_uri())
        yield page
        assert not trouble


def cut_off(page):
    """What does not fit in print, at 700 px or at 1366 px, with every section unfolded."""
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    found = []
    for media, width in (("print", A4_TEXT_PX), ("screen", 700), ("screen", 1366)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 768})
        found += [f"{media}, {width} px: {part}" for part in page.evaluate(CUT_OFF)]
    return found


def broken_links(page, report):
    links = set(page.evaluate("[...document.links].filter(a => a.text).map(a => a.getAttribute('href'))")) - {
        "#top"
    }
    places = set(page.evaluate("[...document.querySelectorAll('[id]')].map(part => '#' + part.id)"))
    assert "tables/cohort.tex" in links
    return [
        link
        for link in links - places
        if link.startswith("#") or not (report.parent / unquote(link)).is_file()
    ]


def enlarged_width(page, picture):
    """In its own pixels, of the picture that a click opens."""
    picture.evaluate("picture => { picture.closest('details')?.setAttribute('open', '') }")
    picture.click()
    large = page.locator("#enlarged img")
    page.wait_for_function("largePicture.complete && largePicture.naturalWidth")
    assert large.bounding_box()["width"] > 1200 or large.bounding_box()["height"] > 600
    width = large.evaluate("large => large.naturalWidth")
    page.keyboard.press("Escape")
    page.wait_for_function("!history.state.isEnlarged")
    return width
