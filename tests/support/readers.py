"""One way to click through a page in Chromium and in Firefox.

Playwright cannot drive a Firefox that it has not built itself, so Selenium does.
"""

import json
import shutil
from contextlib import contextmanager

from browser import opened
from lab import skip_outside_ci, wait_for


class Reader:
    """A subclass gives `goto`, `js`, `click`, `press_left`, `back`, `resize` and `screenshot`."""

    def each(self, selector, expression):
        """The expression's value for each matching `part`."""
        return self.js(f"[...document.querySelectorAll({json.dumps(selector)})].map(part => {expression})")

    def texts(self, selector):
        return self.each(selector, "part.innerText.trim()")

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector):
        return self.each(selector, "part.getBoundingClientRect().toJSON()")[0]

    def sees(self, selector):
        return any(self.each(selector, "part.checkVisibility()"))

    def wait_until(self, expression):
        wait_for(lambda: self.js(f"Boolean({expression})"))


class InChromium(Reader):
    def __init__(self, page):
        self.page, self.goto, self.js = page, page.goto, page.evaluate
        self.click, self.back, self.screenshot = page.click, page.go_back, page.screenshot

    def press_left(self):
        self.page.keyboard.press("ArrowLeft")

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})


class InFirefox(Reader):
    def __init__(self, driver):
        self.driver, self.goto, self.back = driver, driver.get, driver.back
        self.resize, self.screenshot = driver.set_window_size, driver.get_screenshot_as_png

    def js(self, expression):
        # As a script of the page, which sees the page's constants.
        return self.driver.execute_script("return window.eval(arguments[0])", expression)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def press_left(self):
        self.driver.switch_to.active_element.send_keys("\ue012")


@contextmanager
def in_chromium(report):
    with opened(report) as page:
        yield InChromium(page)


@contextmanager
def in_firefox(_):
    firefox, geckodriver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (firefox and geckodriver):
        skip_outside_ci("this test needs firefox-esr and geckodriver")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("--headless")
    # With the driver's path given, Selenium fetches nothing and reports to nobody.
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        yield InFirefox(driver)
