"""Cross-validation: dealing the folds, and what each fold's models may see."""

import random
from collections import Counter

import pytest

from lab import Lab, command
from stainshift.cohort.folds import dealt
from stainshift.cohort.sheet import Row
from stainshift.config.study import PhantomSettings
from stainshift.plan.jobs import ScoreJob
from stainshift.slides.synthetic.cohort import draw_cohort


def rows_of(patients):
    empty = dict.fromkeys(("annotation", "mpp", "label", "pair"))
    return [
        Row(
            where=("s.csv", 2),
            sample=f"{name} {stain}",
            patient=name,
            stain=stain,
            split="test",
            image="",
            **empty,
        )
        for name, stains in patients.items()
        for stain in stains
    ]


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_balanced_over_the_stains_whatever_the_order_of_the_rows(seed):
    rng = random.Random(seed)
    rows = rows_of({f"P{n}": rng.choice(["A", "AB", "AB", "B", "ABC"]) for n in range(23)})
    found = {row.sample: row for row in dealt(rows, 4)}
    assert found == {row.sample: row for row in dealt(rng.sample(rows, len(rows)), 4)}
    assert len({(row.patient, row.fold) for row in found.values()}) == 23
    for stain in "ABC":
        sizes = Counter(row.fold for row in found.values() if row.stain == stain)
        assert max(sizes.values()) - min(sizes[fold] for fold in range(1, 5)) <= 2


@pytest.fixture(scope="module")
def six_patients(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("six"))
    draw_cohort(lab.sheet, PhantomSettings(stains=2, train=4, val=1, test=1, size_px=384))
    lab.rows = [{key: value for key, value in row.items() if key != "split"} for row in lab.rows]
    lab.write(folds=3).plan()
    return lab


@pytest.fixture
def folded(six_patients, tmp_path):
    return six_patients.copy(tmp_path / "study")


def patients_behind(plan, name):
    """All whose pixels reach a job, through any patches and models. Masks and fits are made image by image."""
    job = plan.jobs[name]
    if job.step in ("find_tissue", "read_outlines", "fit_slides"):
        return set()
    return {plan.samples[sample].patient for sample in job.samples}.union(
        *(patients_behind(plan, n) for n in job.inputs)
    )


def test_no_test_patient_reaches_any_training_of_its_fold_and_each_is_tested_once(folded):
    plan = folded.amend(
        methods=["cyclegan-residual", "cut", "restainnet", "macenko", "stainnet"],
        segmenters=[{"name": "dino"}],
        adaptation={"recipes": ["both"]},
        tasks=["mds1", "segmentation"],
    ).plan()
    tested, kinds = Counter(), set()
    for job in plan.all_of(ScoreJob):
        samples = [plan.sample_in(job, name) for name in job.samples]
        in_test = {sample.patient for sample in samples if sample.split == "test"}
        for model in plan.trainings_behind(job):
            seen = patients_behind(plan, model)
            assert seen and not seen & in_test, (job.name, model)
            kinds.add(plan.model(model).settings.kind)
        tested.update((patient, job.recipe, *job.translation.columns().values()) for patient in in_test)
    assert set(tested.values()) == {1} and set(Counter(key[1:] for key in tested).values()) == {6}
    assert kinds >= {
        "unet",
        "adapted",
        "tuned",
        "segmentation",
        "cut",
        "macenko",
        "stainnet",
        "restainnet",
    }
    assert all(len(patients) == 1 for patients in plan.validation.values())


def test_a_column_fixes_folds_and_reordering_changes_no_key(folded):
    before = folded.model_keys()
    folded.rows = folded.rows[::-1]
    assert folded.model_keys() == before and "unet-PAS-fold3-seed1" in before
    folded.rows = [
        row | {"fold": {"train1": 2, "train2": 2, "val1": 3}.get(row["patient"])} for row in folded.rows
    ]
    folds = {sample.patient: sample.fold for sample in folded.plan().samples.values()}
    assert (folds["train1"], folds["train2"], folds["val1"], Counter(folds.values())[1]) == (2, 2, 3, 2)


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (lambda n: {"fold": n % 2 + 1}, {}, "Keep each patient in one fold"),
        (lambda n: {"fold": 4}, {}, "the fold is 4, and the study has 3"),
        (lambda n: {"fold": "first"}, {}, "fold is 'first'"),
        (lambda n: {"patient": "unknown"}, {}, "`folds` needs every patient"),
        (lambda n: {}, {"folds": 7}, "would have none of the 6 patients"),
        (
            lambda n: {"stain": "Rare"} if n == 1 else {},
            {},
            "Each stain needs patients in at least two folds",
        ),
        (
            lambda n: {"image": "phantom-train1-PAS.tif", "sample": n} if n % 2 == 0 else {},
            {},
            "leaks between",
        ),
        (
            lambda n: {},
            {"methods": ["macenko"], "macenko": {"reference": "phantom-train1-PAS"}},
            "is held out",
        ),
    ],
)
def test_what_would_leak_or_cannot_be_dealt_is_refused(folded, cells, keys, message):
    folded.rows = [row | cells(number) for number, row in enumerate(folded.rows)]
    assert message in folded.amend(**keys).problems()


def test_check_shows_the_folds_and_their_cost(folded):
    folded.cluster(tflops=1)
    text = command("check", folded.file).output
    assert "Fold 3 tests " in text and "of which fold 3" in text
