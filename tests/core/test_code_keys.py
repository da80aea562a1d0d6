"""Which edits change which code keys."""

import shutil
from functools import cache

import pytest

from stainshift import PACKAGE
from stainshift.core import code_keys

STEPS = {
    "tissue": ["stainshift.steps.find_tissue"],
    "outlines": ["stainshift.steps.read_outlines"],
    "scores": ["stainshift.steps.score_mds1", "stainshift.segmentation.unet"],
    "likelihoods": ["stainshift.steps.score_likelihood"],
}


def keys():
    code_keys._module.cache_clear()
    return {name: code_keys._find_key(*modules) for name, modules in STEPS.items()}


@pytest.fixture(scope="module")
def before():
    yield keys()
    code_keys._module.cache_clear()


@pytest.mark.parametrize(
    ("module", "old", "new", "affected"),
    [
        ("config/models.py", "self.patch_px // 6", "self.patch_px // 5", {"scores"}),
        ("config/annotations.py", 'return "ignore"', 'return "other"', {"outlines", "tissue", "scores"}),
        ("core/labels.py", "IGNORED = 255", "IGNORED = 254", {"outlines", "tissue", "scores"}),
        ("scoring/likelihood.py", "import torch\n", "import torch\ntorch.manual_seed(1)\n", {"likelihoods"}),
        ("config/models.py", "    blocks: PositiveInt = 5", "    heads: int = 1\n    blocks: PositiveInt = 5", set()),
        ("plan/jobs.py", 'stage = "Likelihoods"', 'stage = "Scoring"', set()),
    ],
)  # fmt: skip
def test_an_edit_changes_the_keys_of_the_code_that_uses_it(
    module, old, new, affected, before, tmp_path, monkeypatch
):
    package = shutil.copytree(PACKAGE, tmp_path / "stainshift", ignore=shutil.ignore_patterns("__pycache__"))
    assert old in (package / module).read_text()
    (package / module).write_text((package / module).read_text().replace(old, new))
    monkeypatch.setattr(code_keys, "PACKAGE", package)
    assert {name for name, key in keys().items() if key != before[name]} == affected


def test_remembered_keys_hold_only_while_the_package_is_the_same(tmp_path, monkeypatch):
    source, file = tmp_path / "stainshift/step.py", tmp_path / "keys.json"
    source.parent.mkdir()
    monkeypatch.setattr(code_keys, "PACKAGE", source.parent)

    def launch(code, meanwhile=None):
        """Return the key that a new process finds, and whether it had to parse."""
        source.write_text(code)
        monkeypatch.setattr(code_keys, "_found", {})
        monkeypatch.setattr(code_keys, "_package_at_first", cache(code_keys._package_now))
        code_keys._module.cache_clear()
        with code_keys.remembering_keys(file):
            source.write_text(meanwhile or code)
            return code_keys.code_key("stainshift.step"), bool(code_keys._module.cache_info().misses)

    key, _ = launch("x = 1")
    assert launch("x = 1") == (key, False)
    assert launch("x = 2")[0] != key
    assert launch("x = 1", meanwhile="x = 3")[0] != key
    assert launch("x = 1") == (key, True)
