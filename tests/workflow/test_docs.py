import importlib
import re
import subprocess
import sys

import pytest

from lab import ROOT


def test_the_reference_is_up_to_date():
    made = subprocess.run(
        [sys.executable, ROOT / "docs/make_reference.py"], capture_output=True, text=True, check=True
    )
    assert (ROOT / "docs/reference.md").read_text() == made.stdout


@pytest.mark.parametrize("script", sorted(path.stem for path in ROOT.glob("benchmarks/*.py")))
def test_each_benchmark_that_the_docs_rest_on_imports(script):
    importlib.import_module(script)


def test_the_architecture_page_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|\.smk|/))`", (ROOT / "docs/architecture.md").read_text())
    folders = ROOT, ROOT / "pipeline/stainshift"
    in_a_study = ("work/", "results/", "models/")
    absent = [name for name in named if not any((folder / name).exists() for folder in folders)]
    assert (
        named and [name for name in absent if not name.startswith(in_a_study) and name == name.lower()] == []
    )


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


def test_the_pages_that_code_and_messages_name_exist():
    sources = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("config/*"), ROOT / "config.yaml"]
    named = {page for source in sources for page in re.findall(r"docs/[\w-]+\.md", source.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []
