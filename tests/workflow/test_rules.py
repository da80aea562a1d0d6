"""The rule files against the plan, and the workflow as a module of a user's Snakefile."""

import re
import shutil
import sys

import pytest

from encoders import write_encoder
from lab import ONE_UNET, ROOT, TRAINING_RULES, UNET
from stainshift.core.csv_files import read_csv

OWN_SNAKEFILE = """
from stainshift import SNAKEFILE

rule mine:
    input: "images.txt"

module stainshift:
    snakefile: SNAKEFILE
    config: %s

use rule * from stainshift as ss_*

rule count_images:
    input: rules.ss_collect_scores.output.scores
    output: "images.txt"
    shell: "tail -n +2 {input} | wc -l >{output}"
"""


def declared_inputs():
    """By rule, the rules whose outputs it names."""
    text = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    rules = re.findall(r"(?ms)^use rule \w+ as (\w+) with:(.*?)^    output:", text)
    return {name: set(re.findall(r'(?<!into=)"(\w+)"[,)]', inputs)) for name, inputs in rules}


def test_the_rules_name_exactly_the_inputs_that_their_jobs_read(lab):
    lab.rows = [row | {"pair": row["patient"], "label": row["stain"]} for row in lab.rows]
    write_encoder(lab.folder / "tiny")
    lab.write(
        segmenters=[
            {"name": "dino", "encoder": "tiny"},
            {"name": "frozen", "encoder": "tiny", "base": "pretrained"},
        ],
        tasks=["mds1", "paired", "segmentation", "classification"],
        methods=["cyclegan-instance", "restainnet", "macenko", "stainnet"],
        adaptation={"recipes": ["both"]},
    )
    read = {rule: set() for rule in declared_inputs()}
    for segment, through in ((None, None), ("dino", None), ("unet", "macenko"), ("unet", "restainnet")):
        plan = lab.amend(
            whole_slides={"samples": ["phantom-test1-IHC"], "segment": segment, "through": through}
        ).plan()
        for rule, reader in [*((job.rule_name, job) for job in plan.jobs.values()), *plan.results.items()]:
            read[rule] |= {plan.jobs[name].rule_name for name in reader.inputs}
    assert declared_inputs() == read


def own_workflow(lab, config, *options, status=0):
    (lab.folder / "Snakefile").write_text(OWN_SNAKEFILE % config)
    return lab.execute(sys.executable, "-m", "snakemake", "--cores", 2, *options, status=status)


@pytest.mark.study
def test_a_users_rule_follows_ours_and_the_study_stays_current(finished):
    finished.write(**ONE_UNET, unet={"epochs": 3})
    finished.environment["STAINSHIFT_PLAN"] = ""
    jobs = own_workflow(finished, {"study": "study.yaml"}, "--config", "colour=blue").jobs
    assert (jobs["ss_train_unet"], jobs["ss_collect_scores"], jobs["count_images"]) == (1, 1, 1)
    assert (
        int((finished.folder / "images.txt").read_text())
        == len(read_csv(finished.folder / "results/scores.csv"))
        == 2
    )
    assert not own_workflow(finished, {"study": "study.yaml"}, "-n").jobs
    assert not finished.dry_run("results/scores.csv").jobs

    (finished.model(UNET) / "weights.safetensors").unlink()
    assert {"ss_score_mds1", "count_images"} < set(own_workflow(finished, {"study": "study.yaml"}, "-n").jobs)


@pytest.mark.study
def test_a_module_relabels_the_models_only_when_it_runs(finished):
    finished.rows = [row | {"stain": row["stain"].replace("IHC", "CD68")} for row in finished.rows]
    own_workflow(finished, {"study": "study.yaml"}, "-n")
    assert not list(finished.folder.glob("models/*CD68*"))
    own_workflow(finished, {"study": "study.yaml"}, "--until", "ss_find_tissue")
    assert not list(finished.folder.glob("models/*IHC*"))


@pytest.mark.study
@pytest.mark.parametrize(
    ("config", "message"), [({}, "Name the study file"), ({"study": "slides/a.yaml"}, "workdir:")]
)
def test_a_module_without_its_study_is_refused_and_draws_no_demo(config, message, lab):
    assert message in own_workflow(lab, config, "-n", status=2).text
    assert not [*lab.folder.glob("phantom"), *lab.folder.glob("config.yaml")]


@pytest.mark.study
def test_the_workflow_as_snakedeploy_declares_it_plans_the_whole_study(lab):
    shutil.copytree(ROOT / "config", lab.folder / "config")
    (lab.folder / "workflow").mkdir()
    # Paths in a file from a repository are joined otherwise than those in a local one.
    (lab.folder / "source").mkdir()
    shutil.copy(ROOT / "workflow/Snakefile", lab.folder / "source")
    git = "git -C source -c user.name=a -c user.email=a@example.org"
    lab.execute("sh", "-ec", f"{git} init; {git} add .; {git} commit -m all; {git} tag v1")
    source = f'gitfile("{lab.folder}/source", path="Snakefile", tag="v1")'
    (lab.folder / "workflow/Snakefile").write_text(
        'configfile: "config/config.yaml"\n'
        f"module stainshift:\n    snakefile: {source}\n    config: config\n"
        "use rule * from stainshift\n"
    )
    jobs = lab.execute(sys.executable, "-m", "snakemake", "-n").jobs
    assert jobs["page"] == 1
    assert sum(jobs[rule] for rule in TRAINING_RULES | {"fit_reference"}) == len(lab.plan().models)
