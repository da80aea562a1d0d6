import shutil
import sys

import pytest

from lab import ROOT
from stainshift.config import registry
from stainshift.config.plugins import load_plugins, source_files, source_key


@pytest.fixture
def plugged(lab, monkeypatch):
    monkeypatch.setattr(registry, "_registered", registry.model_kinds())
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(ROOT / "docs/examples", lab.folder / "mine")
    yield lab.write(plugins=["mine/colouriser.py"], methods=["colouriser"], colouriser={"seeds": 1})
    sys.modules.pop("colouriser", None)


def edit(lab, name, old, new):
    file = lab.folder / "mine" / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@register", "1 / 0\n@register", "ZeroDivisionError: division by zero (colouriser.py line 10)"),
        ("@register", "@@register", "SyntaxError"),
        ("patch_px: int = 32", "patch_px: int", "ColouriserSettings.patch_px needs a default"),
        ('["colouriser"] = "colouriser"', '["cut"] = "cut"', "Two classes of settings have the kind 'cut'"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_gives_one_line(plugged, old, new, message):
    edit(plugged, "colouriser.py", old, new)
    problems = plugged.problems()
    assert problems.startswith("The plugin colouriser.py cannot be loaded.") and "\n" not in problems
    assert message in problems


def test_a_missing_plugin_and_one_that_hides_a_module_are_named(plugged):
    assert "json.py is missing" in plugged.amend(plugins=["json.py"]).problems()
    (plugged.folder / "json.py").touch()
    assert "has the name of another Python module" in plugged.problems()


@pytest.mark.study
def test_a_recipe_that_raises_is_found_before_any_job(plugged):
    edit(plugged, "colouriser_training.py", 'batch["real"] / 255', 'batch["rael"]')
    (line,) = plugged.problems().splitlines()
    assert "KeyError: 'rael' (colouriser_training.py line" in line


@pytest.mark.study
def test_its_code_is_in_its_models_keys_and_its_comments_are_not(plugged):
    before = plugged.model_keys()
    edit(plugged, "colouriser_training.py", "class Training", "# A remark.\nclass Training")
    assert plugged.model_keys() == before
    edit(plugged, "colouriser_training.py", "3e-3", "1e-3")
    changed = {name for name, key in plugged.model_keys().items() if key != before[name]}
    assert changed == {"colouriser-PAS-seed1", "colouriser-IHC-seed1"}


@pytest.mark.study
def test_an_installed_one_needs_no_key_is_frozen_and_plans_without_torch(plugged):
    record = plugged.folder / "mine/colouriser-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: colouriser\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[stainshift.methods]\ncolouriser = colouriser\n")
    plugged.write(methods=["colouriser"]).environment["PYTHONPATH"] = (
        f"{plugged.folder / 'mine'}:{ROOT / 'pipeline'}"
    )
    script = """
import pathlib, sys
from stainshift.launch.freezing import launch_study
print(*sorted(path.name for path in launch_study(pathlib.Path("study.yaml")).code.glob("*.py")), "torch" in sys.modules)
"""
    assert (
        plugged.execute(sys.executable, "-c", script).text == "colouriser.py colouriser_training.py False\n"
    )


@pytest.mark.parametrize(
    ("statement", "files"),
    [
        ("from helpers import rates", {"helpers/rates.py": ""}),
        ("import helpers.deep.rates", {"helpers/deep/rates.py": ""}),
        ("from helpers.first import RATE", {"helpers/first.py": "from .rates import RATE", "helpers/rates.py": ""}),
        ("from helpers.a import first", {"helpers/a/first.py": "from .. import rates", "helpers/rates.py": ""}),
        ("import kit", {"kit/__init__.py": "from . import first", "kit/first.py": "import rates", "rates.py": ""}),
        ("import first", {"first.py": "import second", "second.py": "import first, rates", "rates.py": ""}),
        ("importlib.import_module('rates')", {"rates.py": ""}),
    ],
)  # fmt: skip
def test_a_helper_is_in_the_key_by_whatever_way_it_is_imported(plugged, statement, files):
    edit(plugged, "colouriser_training.py", "import torch\n", f"import torch\n{statement}\n")
    for name, text in (files | {"helpers/unused.py": ""}).items():
        (plugged.folder / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (plugged.folder / "mine" / name).write_text(text)
    load_plugins([plugged.folder / "mine/colouriser.py"])
    settings = registry.model_kinds()["colouriser"]()
    assert set(source_files(settings)) == {"colouriser.py", "colouriser_training.py", *files}
    before = source_key(settings)
    (plugged.folder / "mine" / list(files)[-1]).write_text("RATE = 1")
    assert source_key(settings) != before


@pytest.mark.study
def test_a_helper_that_no_statement_leads_to_is_refused(plugged):
    (plugged.folder / "lib").mkdir()
    (plugged.folder / "lib/rates.py").write_text("RATE = 1")
    hidden = f"import sys; sys.path.append({str(plugged.folder / 'lib')!r}); import rates"
    edit(plugged, "colouriser_training.py", "import torch\n", f"import torch\n{hidden}\n")
    assert "lib/rates.py, whose edits its models' keys would miss" in plugged.problems()
