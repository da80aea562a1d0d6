import re
import subprocess
import sys

from lab import ROOT


def test_the_reference_is_up_to_date():
    made = subprocess.run(
        [sys.executable, ROOT / "docs/make_reference.py"], capture_output=True, text=True, check=True
    )
    assert (ROOT / "docs/reference.md").read_text() == made.stdout


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if heading:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (
                    page.name
                )
