"""Results with known counts, for the report's tables. Nothing is trained."""

from types import SimpleNamespace

import pandas as pd

from stainshift.cohort.samples import File, Sample
from stainshift.config.study_file import resolve_study
from stainshift.core.columns import SCORED_TRANSLATION, TRANSLATOR
from stainshift.core.csv_files import write_csv
from stainshift.core.result_files import ResultFiles
from stainshift.plan.jobs import Result
from stainshift.report.figures.all_figures import write_figures
from stainshift.report.page import write_page
from stainshift.report.provenance import Provenance
from stainshift.report.results import Results
from stainshift.report.tables.all_tables import build_tables, write_tables
from stainshift.steps import collect_likelihoods, collect_models, collect_pictures, collect_tasks
from stainshift.steps.collect_probes import LABEL_FREE, RECONSTRUCTIONS

ABOUT_AN_IMAGE = "sample", "patient", "split", "fold"


def runs(image_stain, model_stain, method, f1, *, seeds=3, unets=2, patients=4, splits=("test",)):
    """Rows of `scores.csv`. `f1` is a number, or a function of seed, U-Net, patient and split.

    A tenth of each image's 100,000 scored pixels is object.
    """
    return [
        {"image_stain": image_stain, "model_stain": model_stain, "method": method, "method_seed": seed}
        | {
            "epoch": "final",
            "model_recipe": "plain",
            "model_seed": unet,
            "split": split,
            "patient": f"{split}{patient}",
        }
        | {
            "sample": f"{image_stain} {split}{patient}",
            "tp": right,
            "fp": 10_000 - right,
            "fn": 10_000 - right,
            "tn": 80_000 + right,
        }
        for seed in ([None] if method == "untranslated" else range(1, seeds + 1))
        for unet in range(1, unets + 1)
        for split in splits
        for patient in range(patients)
        for right in [round(10_000 * (f1(seed, unet, patient, split) if callable(f1) else f1))]
    ]


def segmenter_runs(image_stain, model_stain, f1, *, name="dino", seeds=3, **options):
    """The same of a pretrained segmenter, whose seed takes the U-Net's place among the arguments of `f1`."""
    rows = runs(image_stain, model_stain, "untranslated", f1, unets=seeds, **options)
    return [row | {"model_recipe": name} for row in rows]


def results_of(folder, rows, *, pending=(), flagged=(), label_free=(), others=(), learnt=(), **keys):
    """`pending` rows are planned and not scored; `flagged` names translators as `TRANSLATOR` does.

    `others` are the stain, split and patient of images without annotations, and `learnt` the stains with a
    training image that has them.
    """
    planned = pd.DataFrame([*rows, *pending])
    stains = dict.fromkeys(
        stain for row in (*rows, *pending) for stain in (row["image_stain"], row["model_stain"])
    )
    stains.pop("pooled", None)
    methods = list(planned["method"].unique())
    study = resolve_study(
        {"samples": "s", "source": "PAS", "mpp": 1, "preset": "paper", "methods": methods} | keys, "s"
    )
    of_mds1 = planned[planned["model_recipe"] != "segmentation"]
    facts = {"width": 9, "height": 9, "mpp": 1, "mean_rgb": (0, 0, 0), "tissue_fraction": 1, "objects": 2}
    files = dict.fromkeys(("image", "annotation"), File(path="", fingerprint=""))
    scored = of_mds1[SCORED_TRANSLATION].drop_duplicates().astype({"method_seed": "Int64"})
    samples = [
        Sample(**facts, **files, stain=row["image_stain"], **{key: row.get(key) for key in ABOUT_AN_IMAGE})
        for row in planned.drop_duplicates("sample").to_dict("records")
    ]
    unlabelled = files | {"annotation": None}
    samples += [
        Sample(**facts, **unlabelled, sample=f"other {n}", stain=stain, split=split, patient=patient)
        for n, (stain, split, patient) in enumerate(others)
    ]
    samples += [
        Sample(**facts, **files, sample=f"learnt {stain}", stain=stain, split="train", patient="train0")
        for stain in learnt
    ]
    stains |= dict.fromkeys(sample.stain for sample in samples)
    study = study.with_class_names()
    results = Results(ResultFiles(folder), study.report)
    Provenance(
        format=1,
        study=study,
        unfinished=bool(pending),
        scored=scored.to_dict("records"),
        task_methods=dict.fromkeys(study.tasks, methods),
        targets=[stain for stain in stains if stain != "PAS"],
        notes=(),
        samples=samples,
        models=(),
        keys={},
        packages={},
        code_revision=None,
        devices=(),
    ).write(results.files.provenance)
    for path in (results.files.scores, results.files.objects):
        write_csv(path, pd.DataFrame(rows))
    checks = pd.DataFrame(flagged, columns=TRANSLATOR).assign(epoch="final", flags="inverts brightness")
    write_csv(results.files.checks, checks.assign(brightness_correlation=-1, spread_kept=1, glass_painted=0))
    write_csv(results.files.label_free, pd.DataFrame(label_free, columns=LABEL_FREE))
    write_csv(results.files.likelihoods, pd.DataFrame(columns=collect_likelihoods.COLUMNS))
    write_csv(results.files.reconstructions, pd.DataFrame(columns=RECONSTRUCTIONS))
    nothing = SimpleNamespace(files=results.files, plan=SimpleNamespace(all_of=lambda *_: []))
    collect_tasks.run(nothing, Result(key=""))
    write_csv(results.files.compute, pd.DataFrame({"step": ["score"], "jobs": 1, "timed": 1, "seconds": 1}))
    return results


def with_models(results):
    trained = [(f"head-{n}", "tuned", name) for n, name in enumerate(results.design.segmenters)]
    if not results.design.planned.empty:
        trained.append(("unet-1", "unet", "unet"))
    trained += [(f"{each.label}-1", "adapted", each.label) for each in results.design.recipes.values()]
    models = pd.DataFrame(trained, columns=["model", "kind", "method"])
    models = models.assign(stains="PAS", seed=1, steps=1, mpp=1.7).reindex(
        columns=collect_models.MODEL_COLUMNS
    )
    write_csv(results.files.models, models)
    return results


def page_of(results):
    """The path of a whole report. It has no pictures of tissue."""
    write_csv(results.files.pictures / "index.csv", pd.DataFrame(columns=collect_pictures.COLUMNS))
    write_csv(results.files.history, pd.DataFrame(columns=collect_models.HISTORY_COLUMNS))
    write_tables(results)
    write_figures(results)
    write_page(results)
    return results.files.report


def tables_of(folder, rows, **options):
    """By name."""
    return {table.name: table for table in build_tables(results_of(folder, rows, **options))}
