"""Running the parts of the self-test, and printing what they find as plain text for a bug report."""

import os
import platform
import tempfile
import time
from pathlib import Path

import torch

from stainshift.config.cluster import CLUSTER_FILE, Cluster
from stainshift.config.presets import Preset
from stainshift.core.errors import Problem
from stainshift.launch.check import check
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.cost.rates import step_operations
from stainshift.networks.precision import precision
from stainshift.plan.plan import Plan
from stainshift.selftest.resuming import kill_and_resume
from stainshift.selftest.scorers import try_scorers
from stainshift.selftest.sizes import TRAINERS, settings_for, stand_in_study
from stainshift.selftest.trainers import Tried, try_trainers
from stainshift.training.devices import device_name, open_device, wanted_device
from stainshift.training.worker import first_line


def _row(name: str, *cells: str) -> None:
    print(f"{name:<34}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def _formatted(value: float | None, form: str, unit: float = 1) -> str:
    return "-" if value is None else format(value / unit, form)


class SelfTest:
    def __init__(self, preset: Preset, device: torch.device, scratch: Path, *, tuned: bool) -> None:
        self.preset = preset
        self.device = device
        self.scratch = scratch
        self.cache = scratch / "compiled" if tuned else None
        self.tried: dict[str, Tried] = {}
        self.failures: list[str] = []

    def describe_machine(self) -> None:
        device = self.device
        cores = len(os.sched_getaffinity(0))
        print(f"Python {platform.python_version()}, torch {torch.__version__}, {platform.platform()}")
        if device.type == "cuda":
            memory_gb = torch.cuda.get_device_properties(device).total_memory / 1e9
            print(f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}, {memory_gb:.0f} GB")
        print(
            f"{device_name(device)} in {precision(device)}, {cores} cores, the sizes of preset {self.preset}"
        )
        print("All data are synthetic. The last column is the difference from float32.", flush=True)

    def trainers(self) -> None:
        print()
        _row("Training step", "Taken", "ms", "Eager ms", "TFLOP/s", "GPU GB", "Losses")
        trainers = [settings_for(kind, self.preset) for kind in TRAINERS]
        for settings, tried in try_trainers(trainers, self.device, self.cache):
            if not isinstance(tried, Tried):
                self.failures.append(f"{settings.title}: {tried}")
                _row(settings.title, "failed")
                continue
            self.tried[settings.kind] = tried
            _row(
                settings.title,
                "tuned" if tried.verdict and tried.verdict.accepted else "eager",
                *(_formatted(seconds, ".1f", 1e-3) for seconds in (tried.seconds, tried.eager_seconds)),
                _formatted(self._rate(settings.kind), ".3g", 1e12),
                _formatted(tried.memory_mb, ".1f", 1e3),
                _formatted(tried.loss_error, ".2%"),
            )
            if tried.verdict and not tried.verdict.accepted:
                print(f"  Eager, because {tried.verdict.reason}.")
            if tried.fault:
                self.failures.append(f"{settings.title}: {tried.fault}")

    def _rate(self, kind: str) -> float:
        return step_operations(settings_for(kind, self.preset)) / self.tried[kind].seconds

    def scorers(self) -> None:
        print()
        _row("Scoring and translating", "Seconds", "GPU GB", "Outputs")
        for scored in try_scorers(self.preset, open_device(self.device), self.scratch):
            memory = _formatted(scored.memory_mb, ".1f", 1e3)
            _row(scored.name, f"{scored.seconds:.3f}", memory, _formatted(scored.error, ".2%"))
            if scored.fault:
                self.failures.append(f"{scored.name}: {scored.fault}")

    def resuming(self) -> None:
        verdict = self.tried["cyclegan"].verdict if "cyclegan" in self.tried else None
        cache = self.cache if verdict and verdict.accepted else None
        print(f"\n{kill_and_resume(settings_for('cyclegan', self.preset), self.device, self.scratch, cache)}")

    def cost(self, title: str, plan: Plan, folder: Path) -> None:
        rates = {kind: self._rate(kind) for kind in self.tried}
        if "cyclegan" not in rates:
            return
        tflops = rates["cyclegan"] / 1e12
        print(f"\n{title}, estimated from these rates:")
        _row("Stage", "Jobs", "Device hours")
        for name, stage in Estimator(plan, Cluster(tflops=tflops), rates).stages(folder).items():
            _row(name, str(stage.jobs), f"{stage.seconds / 3600:,.2f}")
        print(f"For `check` on a login node, put `tflops: {tflops:.3g}` into {CLUSTER_FILE}.")


def run_selftest(study_file: Path | None, preset: Preset | None) -> list[str]:
    """Run every part of the self-test, and return what failed. It touches no model or result."""
    started = time.monotonic()
    checked = check(study_file) if study_file else None
    plan = checked.require_plan() if checked else None
    device = wanted_device(gpu_required=False)
    if device.type == "cuda" and not torch.cuda.is_available():
        open_device(device)  # Says why not.
    if preset is None and plan:
        preset = plan.study.preset
    elif preset is None:
        preset = "paper" if device.type == "cuda" else "cpu"
    tuned = device.type == "cuda" and (checked is None or checked.cluster.tuned_steps)
    with tempfile.TemporaryDirectory() as scratch:
        test = SelfTest(preset, device, Path(scratch), tuned=tuned)
        test.describe_machine()
        for part in (test.trainers, test.resuming, test.scorers):
            try:
                part()
            except (Problem, RuntimeError) as error:
                test.failures.append(f"{part.__name__.capitalize()}: {first_line(error)}")
        if checked and plan:
            test.cost(f"What {checked.study_file.name} has still to do", plan, checked.study_file.parent)
        else:
            test.cost(*stand_in_study(preset), Path(scratch))
    print(f"\n{'Failed' if test.failures else 'Passed'} in {(time.monotonic() - started) / 60:.1f} minutes.")
    return test.failures
