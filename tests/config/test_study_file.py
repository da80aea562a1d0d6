import pytest

from lab import ROOT
from stainshift.config.encoder import DEFAULT_ENCODER
from stainshift.config.study_file import resolve_study
from stainshift.config.yaml_files import read_yaml
from stainshift.core.errors import Problem


def read_study(path):
    return resolve_study(read_yaml(path), path.name)


FOUR_KEYS = "samples: s.tsv\nsource: PAS\nmpp: 0.5\npreset: paper\n"


def read(folder, text):
    (folder / "study.yaml").write_bytes(text.encode())
    return read_study(folder / "study.yaml")


def test_the_paper_preset_has_the_papers_sizes(tmp_path):
    study = read(tmp_path, FOUR_KEYS)
    norms = "instance", "batch", "layer", "group8", "group16", "group32", "none"
    assert [method.name for method in study.methods] == [*(f"cyclegan-{n}" for n in norms), "restainnet"]
    for norm, method in zip(norms, study.methods, strict=False):
        gan = method.settings
        assert (gan.norm, gan.seeds, gan.patch_px, gan.width, gan.blocks, gan.epochs) == (
            norm,
            3,
            512,
            32,
            9,
            50,
        )
    unet, pixelcnn = study.unet, study.pixelcnn
    assert (unet.seeds, unet.patch_px, unet.width, unet.epochs, unet.shift_px) == (5, 508, 64, 250, 205)
    assert (pixelcnn.width, pixelcnn.blocks, pixelcnn.mixtures, pixelcnn.tile_px) == (160, 5, 10, 32)
    assert pixelcnn.patches * (pixelcnn.patch_px // 32) ** 2 == 1_280_000
    assert study.phantom is None


@pytest.mark.parametrize(
    ("preset", "methods", "unet_seeds"),
    [
        (
            "cpu",
            [
                "restainer",
                "cyclegan-residual-half",
                "cyclegan-residual",
                "cyclegan-instance",
                "cyclegan-batch",
                "restainnet",
            ],
            2,
        ),
        ("smoke", ["cyclegan-instance", "restainnet"], 1),
    ],
)
def test_the_small_presets_have_their_methods_and_seeds(preset, methods, unet_seeds, tmp_path):
    study = read(tmp_path, FOUR_KEYS.replace("paper", preset))
    assert [(method.name, method.settings.seeds) for method in study.methods] == [
        (name, 1) for name in methods
    ]
    assert study.unet.seeds == unet_seeds


def test_the_demo_is_a_valid_study_of_three_synthetic_stains():
    assert read_study(ROOT / "config.yaml").phantom.stains == 3


def test_sections_and_variants_are_laid_over_the_preset(tmp_path):
    study = read(
        tmp_path,
        FOUR_KEYS.replace("paper", "cpu")
        + "unet: {learning_rate: 1e-4}\ncyclegan: {epochs: 7}\n"
        + "methods: [cyclegan-layer, {name: wide, base: cyclegan-none, width: 64}]\n"
        + "targets:\n  CD34:\n  Lab 2: {methods: [wide]}\n",
    )
    assert (study.unet.learning_rate, study.unet.seeds) == (1e-4, 2)
    described = [
        (m.name, m.settings.norm, m.settings.width, m.settings.epochs) for m in study.methods_for("CD34")
    ]
    assert described == [("cyclegan-layer", "layer", 16, 7), ("wide", "none", 64, 7)]
    assert study.methods_for("Lab 2") == study.methods[1:]


@pytest.mark.parametrize("name", ["007", "no", "1e3", "NA", "1.10"])
def test_names_stay_as_they_are_written(name, tmp_path):
    study = read(tmp_path, FOUR_KEYS.replace("PAS", name) + f"targets: [{name}x, {name}]\n")
    assert (study.source, list(study.targets)) == (name, [f"{name}x", name])


def test_a_byte_order_mark_and_other_line_ends_change_nothing(tmp_path):
    clean = read(tmp_path, FOUR_KEYS)
    for text in ("\ufeff" + FOUR_KEYS, FOUR_KEYS.replace("\n", "\r\n"), FOUR_KEYS.replace("\n", "  \r")):
        assert read(tmp_path, text) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FOUR_KEYS + "mpp: 2\n", 'line 5: found duplicate key "mpp"'),
        (FOUR_KEYS + "unet: {seeds: 1, seeds: 2}\n", 'duplicate key "seeds"'),
        (FOUR_KEYS + "target: [CD34]\n", "unknown key 'target'. Did you mean 'targets'?"),
        (FOUR_KEYS + "unet: {seed: 2}\n", "unknown key 'unet.seed'. Did you mean 'seeds'?"),
        (FOUR_KEYS + "methods: [cyclegan]\n", "unknown method 'cyclegan'"),
        (FOUR_KEYS + "methods: [restainnet, restainnet]\n", "two methods are named 'restainnet'"),
        (FOUR_KEYS + "methods: [{name: w, base: restainnet, widht: 8}]\n", "w: unknown key 'widht'"),
        (FOUR_KEYS + "cyclegan: {norm: batch}\n", "choose the norm under methods"),
        (FOUR_KEYS + "cyclegan: {width: 8}\n", "norm group16 needs width"),
        (FOUR_KEYS + "unet: {patch_px: 500}\n", "patch_px 500 does not fit 5 levels; 508 does"),
        (FOUR_KEYS + "classes: Glomerulus\n", "classes must be a list, such as [Glomerulus]"),
        (FOUR_KEYS + "\tclasses: [a]\n", "study.yaml line 5"),
        (FOUR_KEYS.replace("0.5", "nan"), "mpp is 'nan'"),
        ("", "the key 'samples' is missing"),
        ("- samples\n", "must hold `key: value` lines"),
    ],
)
def test_a_bad_study_file_is_explained(text, message, tmp_path):
    with pytest.raises(Problem) as raised:
        read(tmp_path, text)
    assert message in str(raised.value)


def test_null_in_an_entry_of_a_list_is_no_text(tmp_path):
    variant = "{name: all, base: macenko, reference: null, model: ~}"
    segmenter = "{name: dino, encoder: null, mpp: null, file: null}"
    study = read(
        tmp_path, FOUR_KEYS.replace("paper", "cpu") + f"methods: [{variant}]\nsegmenters: [{segmenter}]"
    )
    assert study.methods[0].settings.reference is None
    assert (study.segmenters[0].settings.encoder, study.segmenters[0].settings.mpp) == (DEFAULT_ENCODER, None)
    assert read(tmp_path, FOUR_KEYS + 'classes: ["null"]').classes == ("null",)
    with pytest.raises(Problem, match="line 5: a list has an empty or null entry"):
        read(tmp_path, FOUR_KEYS + "classes: [Tubule, null]")


def test_an_alias_stands_for_its_anchor(tmp_path):
    study = read(tmp_path, FOUR_KEYS + "unet: &short {epochs: 2}\npixelcnn: *short\n")
    assert (study.unet.epochs, study.pixelcnn.epochs) == (2, 2)


DOUBLING = f"a0: &a0 [{'x' * 100}]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(24))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "too large: the limit is 1 MB"),
        (DOUBLING, "too large with its aliases written out"),
        ("a: " + "[" * 40 + "]" * 40, "the limit is 32 levels"),
        ("a:\n" + "- " * 5000 + "x", "the limit is 32 levels"),
        ("a: &a [*a]", "the limit is 32 levels"),
        ("? [[a]]\n: b", "a key must be a name"),
    ],
    ids=["long", "aliases", "deep", "deeper", "circular", "list as a key"],
)
def test_yaml_past_a_limit_is_refused(text, message, tmp_path):
    (tmp_path / "cluster.yaml").write_text(text)
    with pytest.raises(Problem, match=message):
        read_yaml(tmp_path / "cluster.yaml")


def test_a_device_is_no_study_file(tmp_path):
    (tmp_path / "study.yaml").symlink_to("/dev/null")
    with pytest.raises(Problem, match="a pipe or a device"):
        read_yaml(tmp_path / "study.yaml")
