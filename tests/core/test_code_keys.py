"""Which edits change which code keys."""

import shutil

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
    return {name: code_keys.code_key.__wrapped__(*modules) for name, modules in STEPS.items()}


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
