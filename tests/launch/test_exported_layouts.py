"""Exported networks of every usual layout, type and range are read rightly, or `check` asks."""

from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

from exported import dark_is_object, pointwise, written
from lab import CPU, Lab
from stainshift.launch.check import check
from stainshift.launch.freezing import describe_launch
from stainshift.networks.tensors import centre
from stainshift.segmentation.interface import load_segmenter
from stainshift.translation.interface import load_translator

TO_FIRST, TO_LAST = "Transpose<perm=[0,3,1,2]>", "Transpose<perm=[0,2,3,1]>"
CLASSES = {"Dark": [1], "Purple": [2]}


@pytest.fixture
def lab(tmp_path):
    """Synthetic tissue with a square that lacks red, and one that lacks green."""
    lab, rows, rng = Lab(tmp_path), [], np.random.default_rng(0)
    mask = np.zeros((128, 128), np.uint8)
    mask[40:64, 40:64], mask[70:90, 66:90] = 1, 2
    colours = np.array([(215, 150, 190), (120, 150, 190), (215, 30, 190)])
    for stain, split in product(("PAS", "IHC"), ("train", "test")):
        name = f"{stain}-{split}"
        pixels = colours[mask] + rng.integers(-20, 20, (128, 128, 1))
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
        Image.fromarray(mask).save(tmp_path / f"{name}-mask.png")
        files = {"image": f"{name}.png", "annotation": f"{name}-mask.png"}
        rows.append({"patient": split, "stain": stain, "split": split, "mpp": 3} | files)
        mask = np.rot90(mask)
    lab.rows = rows
    return lab


def dark(image="x"):
    """`dark` is one logit, above zero where red is below 0.75. `two` has the background's before it."""
    return f"""i = [0]; red = Gather<axis=1>({image}, i); limit = 0.75; gain = 40; d = Sub(limit, red);
        dark = Mul(d, gain); light = Neg(dark); two = Concat<axis=1>(light, dark);"""


def pooled(side, stride):
    return f"AveragePool<kernel_shape=[{side},{side}], strides=[{stride},{stride}]>"


def with_networks(lab, networks, *, translators=False, **keys):
    """`networks` has the body, the signature and the settings of each."""
    entries, keys = [], {"classes": ["1", "2"]} | keys
    for name, (body, signature, settings) in networks.items():
        written(lab.folder / f"{name}.onnx", body, **signature)
        stains = {"from": "IHC", "to": "PAS"} if translators else {"stain": "PAS"}
        entries.append({"name": name, "file": f"{name}.onnx", "patch_px": 64} | stains | settings)
    if translators:
        return lab.write(methods=entries, **keys)
    return lab.write(methods=[], segmenters=entries, unet={"stains": []}, pixelcnn={"stains": []}, **keys)


def stored(lab):
    """The folders of the exported networks, by their names."""
    plan = describe_launch(check(lab.file)).plan
    return {model.name.removesuffix("-PAS"): lab.folder / "models" / model.folder for model in plan.models}


def square_patch():
    """A pale patch with a dark square off its centre, and where that square is."""
    square = torch.zeros(64, 64, dtype=torch.bool)
    square[16:32, 24:48] = True
    return torch.where(square, 0.55, 0.95).expand(2, 3, 64, 64), square


LAST = {"takes": "float[N,64,64,3] x"}
BYTES = "wide = Cast<to=1>(x); top = 255; s = Div(wide, top);"
SEGMENTERS = {
    "last": (f"t = {TO_FIRST}(x); {dark('t')} y = {TO_LAST}(two)", LAST, {}),
    "last-in": (f"t = {TO_FIRST}(x); {dark('t')} y = Identity(two)", LAST, {}),
    "last-out": (f"{dark()} y = {TO_LAST}(dark)", {}, {}),
    "no-channel": (f"{dark()} one = [1]; y = Squeeze(dark, one)", {"gives": "float[?,?,?] y"}, {}),
    "any-size": (f"t = {TO_FIRST}(x); {dark('t')} y = {TO_LAST}(two)", {"takes": "float[N,H,W,3] x"}, {}),
    "batch-of-3": (f"{dark()} y = Identity(two)", {"takes": "float[3,3,64,64] x"}, {}),
    "half": (f"s = Cast<to=1>(x); {dark('s')} y = Cast<to=10>(two)", {"takes": "float16[N,3,64,64] x", "gives": "float16[?,?,?,?] y"}, {}),
    "bytes": (f"{BYTES} {dark('s')} y = Identity(two)", {"takes": "uint8[N,3,64,64] x"}, {}),
    "sigmoid": (f"{dark()} y = Sigmoid(dark)", {}, {}),
    "softmax": (f"{dark()} y = Softmax<axis=1>(two)", {}, {}),
    "labels": (f"{dark()} y = ArgMax<axis=1, keepdims=0>(two)", {"gives": "int64[?,?,?] y"}, {}),
    "mask": (f"{dark()} y = Less(red, limit)", {"gives": "bool[?,?,?,?] y"}, {}),
    "first-softmax": (f"{dark()} c = Concat<axis=1>(dark, light); y = Softmax<axis=1>(c)", {}, {"object_channels": [0]}),
    "first-logit": (f"{dark()} y = Concat<axis=1>(dark, light)", {}, {"object_channels": [0], "background_channel": True}),
    "sigmoids": (f"{dark()} y = Concat<axis=1>(dark, red)", {}, {"object_channels": [0], "background_channel": False}),
    "named": (f"{dark()} edges = Neg(two)", {"gives": "float[?,?,?,?] edges, float[?,?,?,?] two"}, {"output": "two"}),
    "with-score": (f"{dark()} score = GlobalMaxPool(two)", {"gives": "float[?,?,?,?] score, float[?,?,?,?] two"}, {}),
}  # fmt: skip


def test_segmenters_of_every_layout_and_type_mark_the_same_pixels(lab):
    rgb, square = square_patch()
    folders = stored(with_networks(lab, SEGMENTERS))
    for name in SEGMENTERS:
        marked = load_segmenter(folders[name], CPU)(rgb).argmax(dim=1)
        assert torch.equal(marked, square.long().expand(2, -1, -1)), name


def test_a_coarse_output_is_enlarged_and_a_crop_is_not(lab):
    crop = "start = [{0}, {0}]; end = [-{0}, -{0}]; axes = [2, 3]; y = Slice(two, start, end, axes)".format
    covering = {f"coarse{n}": (f"y = {pooled(n, n)}(two)", 64) for n in (2, 4, 8)}
    covering |= {f"crop{side}": (crop((64 - side) // 2), side) for side in (60, 32, 16)}
    covering["corners"] = "y = AveragePool<kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1]>(two)", 64
    covering["coarse-crop"] = f"y = {pooled(6, 2)}(two)", 60
    networks = {name: (dark() + body, {}, {}) for name, (body, _) in covering.items()}
    rgb, square = square_patch()
    folders = stored(with_networks(lab, networks))
    for name, (_, side_px) in covering.items():
        segmenter = load_segmenter(folders[name], CPU)
        assert segmenter.scored_px == side_px, name
        marked, truth = segmenter(rgb)[0].argmax(dim=0) > 0, centre(square, side_px, side_px)
        assert 2 * (marked & truth).sum() / (marked.sum() + truth.sum()) > 0.93, name


def test_without_a_background_channel_it_lies_where_no_class_is_likely(lab):
    both = f"{dark()} j = [1]; green = Gather<axis=1>(x, j); low = 0.2; g = Sub(low, green); c = Concat<axis=1>(g, dark);"
    networks = {
        "logits": (f"{both} y = Identity(c)", {}, {"object_channels": [1, 0]}),
        "sigmoids": (f"{both} y = Sigmoid(c)", {}, {"object_channels": [1, 0]}),
    }
    rgb = torch.full((1, 3, 64, 64), 0.8)
    rgb[0, 0, :8], rgb[0, 1, -8:] = 0.5, 0.1
    folders = stored(with_networks(lab, networks, classes=CLASSES))
    for name in networks:
        assert (
            load_segmenter(folders[name], CPU)(rgb)[0, :, :, 0].argmax(dim=0).tolist()
            == [1] * 8 + [0] * 48 + [2] * 8
        )
    unlisted = with_networks(lab, {"logits": (*networks["logits"][:2], {})}, classes=CLASSES)
    assert "write object_channels: [0, 1]" in unlisted.problems()


def test_a_segmenter_with_two_readings_is_a_question(lab):
    asked = {
        "outputs": (f"{dark()} edges = Neg(two)", {"gives": "float[?,?,?,?] edges, float[?,?,?,?] two"}, {}, "the outputs 'edges', 'two'. Which"),
        "misnamed": (f"{dark()} y = Identity(two)", {}, {"output": "mask"}, "has no output 'mask'. Name one of 'y'"),
        "inputs": ("y = Mul(x, scale)", {"takes": "float[N,3,64,64] x, float[1] scale"}, {}, "2 inputs ('x', 'scale')"),
        "flat": (f"{dark()} nothing = 0; z = Mul(two, nothing); y = {pooled(4, 4)}(z)", {}, {}, "Write covered_px: 64 if"),
        "percent": (f"{dark()} p = Sigmoid(dark); all = 100; y = Mul(p, all)", {}, {}, "neither logits nor probabilities"),
        "values": (f"{dark()} m = Less(red, limit); f = Cast<to=1>(m); y = Mul(f, gain)", {}, {}, "as in object_channels: [40]"),
        "first": (f"{dark()} y = Concat<axis=1>(dark, light)", {}, {"object_channels": [0]}, "Write background_channel: true if"),
        "object-first": (f"{dark()} j = [1]; green = Gather<axis=1>(x, j); low = 0.3; g = Sub(low, green); y = Concat<axis=1>(dark, g)", {}, {}, "channel 0 is not taken for the background"),
        "scaled-bytes": (f"{BYTES} y = Identity(s)", {"takes": "uint8[N,3,64,64] x"}, {"mean": 0.5}, "Leave out mean and std"),
    }  # fmt: skip
    problems = check(with_networks(lab, {name: entry[:3] for name, entry in asked.items()}).file).problems
    assert len(problems) == len(asked)
    for problem, (name, entry) in zip(problems, asked.items(), strict=True):
        assert problem.startswith(f"{name}: ") and entry[3] in problem


def scaled(gain, offset, image="x"):
    return f"gain = {gain}; offset = {offset}; m = Mul({image}, gain); y = Add(m, offset)"


SIGNED, IMAGENET = {"mean": 0.5, "std": 0.5}, {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
OTHER_RANGES = {
    "tanh": (scaled(2, -1), {}, [-1, 1]),
    "to-255": (scaled(255, 0), {}, [0, 255]),
    "sigmoid": (scaled(0.5, 0.5), SIGNED, [0, 1]),
    "signed-to-255": (scaled(127.5, 127.5), SIGNED, [0, 255]),
    "from-255": (scaled(0.00392157, 0), {"std": 0.00392157}, [0, 1]),
    "from-255-to-tanh": (scaled(0.00784314, -1), {"std": 0.00392157}, [-1, 1]),
}


def test_a_translator_that_gives_another_range_is_a_question(lab):
    networks = {name: (body, {}, keys) for name, (body, keys, _) in OTHER_RANGES.items()}
    problems = check(with_networks(lab, networks, translators=True).file).problems
    assert [(problem.partition(":")[0], problem.rpartition("as in ")[2]) for problem in problems] == [
        (name, f"output_range: {ends}.") for name, (*_, ends) in OTHER_RANGES.items()
    ]


def test_translators_of_every_layout_type_and_range_give_the_same_picture(lab):
    networks = {
        "last": ("y = Identity(x)", LAST, IMAGENET | {"channel_order": "bgr"}),
        "last-in": (f"y = {TO_FIRST}(x)", LAST, SIGNED),
        "last-out": (f"y = {TO_LAST}(x)", {}, {}),
        "bytes": ("y = Identity(x)", {"takes": "uint8[N,64,64,3] x", "gives": "uint8[?,?,?,?] y"}, {}),
        "half": ("y = Identity(x)", {"takes": "float16[N,3,64,64] x", "gives": "float16[?,?,?,?] y"}, {}),
        "with-mask": (f"{dark()} y = Identity(x)", {"gives": "float[?,?,?,?] dark, float[?,?,?,?] y"}, {}),
    } | {name: (body, {}, keys | {"output_range": ends}) for name, (body, keys, ends) in OTHER_RANGES.items()}
    images = torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    folders = stored(with_networks(lab, networks, translators=True))
    for name in networks:
        assert torch.equal(load_translator(folders[name], 0, CPU)(images), images), name


def test_a_translator_may_overshoot_or_be_pale(lab):
    networks = {"over": (scaled(1.1, -0.05), {}, {}), "pale": (scaled(0.7, 0.3), {}, SIGNED)}
    assert not with_networks(lab, networks, translators=True).problems()


@pytest.mark.parametrize("confirmed", [False, True])
def test_networks_that_were_read_rightly_keep_their_keys(lab, confirmed):
    dark_is_object(lab.folder / "dark.onnx")
    pointwise(lab.folder / "g.onnx", np.eye(3), [0, 0, 0])
    segmenter = {"name": "dark", "file": "dark.onnx", "stain": "PAS", "patch_px": 64}
    translator = {"name": "mine", "file": "g.onnx", "to": "PAS", "patch_px": 32}
    if confirmed:
        segmenter |= {"output": "y", "covered_px": 64}
        translator |= {"output_range": [0, 1]}
    models = lab.write(methods=[translator], segmenters=[segmenter], classes=["1", "2"]).plan().models
    keyed = [model.settings.keyed() for model in models if model.name in ("dark-PAS", "mine-PAS")]
    assert sorted(sorted([*settings, *settings["facts"]]) for settings in keyed) == [
        ["destination", "facts", "kind", "output_px", "patch_px", "sha256", "version"],
        ["facts", "kind", "output_px", "patch_px", "sha256", "version"],
    ]
