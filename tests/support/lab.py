"""A study folder as a user handles it: editing its files, running commands, and counting what ran."""

import csv
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import torch
from ruamel.yaml import YAML
from typer.testing import CliRunner

from stainshift.cli import app
from stainshift.launch.check import check
from stainshift.launch.freezing import launch_study
from stainshift.launch.job import run
from stainshift.plan.jobs import PatchesJob, ScoreJob, TrainJob
from stainshift.plan.plan import PLAN_VARIABLE
from stainshift.steps.support.context import Context

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests" / "stored"
CPU = torch.device("cpu")
TRAINING_RULES = {"train_unet", "train_translator", "train_pixelcnn"}
PRETRAINED_RULES = {
    "cut_windows",
    "encode_windows",
    "train_segmenter",
    "outline_fields",
    "translate_fields",
    "score_fields",
}
ONE_UNET = {"methods": [], "targets": [], "pixelcnn": {"stains": []}}
UNET = "unet-PAS-seed1"
STAINSHIFT = sys.executable, "-P", "-m", "stainshift"


def skip_outside_ci(reason):
    (pytest.fail if "STAINSHIFT_REQUIRE_PROGRAMS" in os.environ else pytest.skip)(reason)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


class Outcome:
    def __init__(self, status, text):
        self.status, self.text = status, text
        named = re.match(r"(?s).*?The full log is (.*?)\n", text)
        self.log = Path(named[1]).read_text() if named else text
        """What Snakemake printed."""

    @property
    def jobs(self):
        """How many jobs of each rule were started or, in a dry run, would be."""
        rules = Counter(re.findall(r"^(?:local)?rule (\w+):$", self.log, re.MULTILINE))
        del rules["all"]
        return rules

    @property
    def trained(self):
        """The names of the models whose training jobs were started, without their keys."""
        started = (
            r"(?m)^(?:local)?rule train_\w+:\n(?:    input.*\n)?    output: work/train/(\S+)-\w{12}\.done$"
        )
        return sorted(re.findall(started, self.log))


class Lab:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.file = self.folder / "study.yaml"
        self.sheet = self.folder / "samples.tsv"
        self.environment = {"STAINSHIFT_DEVICE": "cpu"}
        self.prefix = []

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True)
        return Lab(folder)

    def write(self, **keys):
        """The four-key smoke study, with these keys besides."""
        keys = {"samples": self.sheet.name, "source": "PAS", "mpp": 3, "preset": "smoke"} | keys
        YAML().dump(keys, self.file)
        return self

    def amend(self, **keys):
        """Change these keys, and keep the others."""
        return self.write(**YAML(typ="safe").load(self.file) | keys)

    def cluster(self, **keys):
        YAML().dump(keys, self.folder / "cluster.yaml")

    @property
    def rows(self):
        with self.sheet.open(encoding="utf-8") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    @rows.setter
    def rows(self, rows):
        with self.sheet.open("w", encoding="utf-8") as file:
            writer = csv.DictWriter(file, dict.fromkeys(key for row in rows for key in row), delimiter="\t")
            writer.writeheader()
            writer.writerows(rows)

    def problems(self):
        return "\n".join(check(self.file).problems)

    def plan(self):
        return check(self.file).require_plan()

    def model_keys(self):
        return {model.name: model.key for model in self.plan().models}

    def start(self, *command, output=subprocess.PIPE):
        """Ctrl-C works as on a terminal, even if the tests run in the background."""
        return subprocess.Popen(
            ["env", "--default-signal=INT", *self.prefix, *map(str, command)],
            cwd=self.folder,
            env=os.environ | self.environment,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def execute(self, *command, status=0):
        with self.start(*command) as process:
            text = process.communicate()[0]
        assert status is None or process.returncode == status, text[-6000:]
        return Outcome(process.returncode, text)

    def stainshift(self, command, *options, status=0):
        return self.execute(*STAINSHIFT, command, self.file, *options, status=status)

    def run(self, *options, status=0):
        return self.stainshift("run", *options, status=status)

    def dry_run(self, *options, status=0):
        return self.run("-n", *options, status=status)

    def snakemake(self, *options, status=0):
        """Without the launcher, from the checkout."""
        command = "env", "-C", ROOT, sys.executable, "-m", "snakemake", *options, "--configfile", self.file
        return self.execute(*command, "--cores", 2, status=status)

    def model(self, name):
        return self.folder / "models" / f"{name}-{self.model_keys()[name]}"

    def receipt(self, name):
        """The target that trains a model and no more."""
        return f"work/train/{self.model(name).name}.done"

    def store(self):
        """The content of the stored models, with the logs in which any further step would show."""
        files = [*self.folder.glob("models/*/*.safetensors"), *self.folder.glob("models/*/train.log")]
        return {path.relative_to(self.folder): path.read_bytes() for path in files}

    def own_checkout(self):
        """Go on with a copy of the checkout."""
        checkout = self.folder.parent / "checkout"
        shutil.copytree(ROOT / "pipeline", checkout / "pipeline")
        for name in ("workflow", "envs", "profiles"):
            shutil.copytree(ROOT / name, checkout / name)
        shutil.copy(ROOT / "Snakefile", checkout)
        self.environment["PYTHONPATH"] = str(checkout / "pipeline")
        return checkout

    def edit_code(self, module, old, new):
        """Go on with a copy of the checkout in which one module is changed."""
        source = self.own_checkout() / "pipeline" / "stainshift" / module
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))


def make(context, name):
    """Does a job in this process, after those that it needs. The current folder must be the study's."""
    job = context.plan.jobs[name]
    if not job.output.exists():
        for needed in job.inputs:
            make(context, needed)
        run(context, name)


def run_in_process(lab):
    """Every job but the drawing of the report, without the seconds that each process takes to start."""
    with chdir(lab.folder):
        context = Context(launch_study(lab.file), "local", 0)
        del os.environ[PLAN_VARIABLE]
        for name in context.plan.jobs:
            make(context, name)
    return lab


def run_one_job_of_each(lab, rules):
    """Finish the study in this process, and let Snakemake do one job of each rule again, and the report."""
    plan = run_in_process(lab).plan()
    jobs = {job.rule_name: job for job in plan.jobs.values() if job.rule_name in rules}.values()
    for job in jobs:
        (lab.folder / job.output).unlink()
        if isinstance(job, TrainJob):
            shutil.rmtree(lab.model(job.model.name))
    again = lab.run(*(job.output for job in jobs)).jobs
    return again + lab.run().jobs


def splits_behind(plan, job):
    """Those of the images whose patches a training reads."""
    cutting = plan.all_of(PatchesJob, tuple(plan.upstream(job)))
    return {plan.samples[name].split for cut in cutting for name in cut.samples}


def stretches(model_folder):
    """The step at which each of a model's jobs began."""
    log = (model_folder / "train.log").read_text()
    return [int(step) for step in re.findall(r"(?:Starting|Resuming) at step (\d+)", log)]


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result


def change(lab, image, /, **cells):
    lab.rows = [row | cells if image in row["image"] else row for row in lab.rows]


def counts_in_process(lab, wanted=lambda job: True):
    """By method and recipe, the counts of the score jobs for IHC → PAS. The current folder is the study's."""
    context, found = Context(launch_study(lab.file), "local", 0), {}
    del os.environ[PLAN_VARIABLE]
    for job in context.plan.all_of(ScoreJob):
        if (job.translation.image_stain, job.translation.model_stain) == ("IHC", "PAS") and wanted(job):
            make(context, job.name)
            found[job.translation.method, job.recipe] = pd.read_csv(job.output)[
                ["tp", "fp", "fn", "tn"]
            ].values
    return found
