"""What users wait for in a study, against an earlier release. All data is synthetic.

    python benchmarks/waiting.py BASELINE [ROW ...] [--small] [--patches N] [--rounds N] [--keep FOLDER]

BASELINE is a checkout of that release, which runs in this environment. Each code runs its own demo, or with
`--small` a study of one U-Net. Times are CPU seconds of all processes, so that other work matters little.
The baseline redraws a figure as it has to, by running the study with another `report.dpi`.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from ruamel.yaml import YAML

OURS = Path(__file__).resolve().parents[1]
STUDY = "study.yaml"
SMALL = {
    "samples": "samples.tsv",
    "source": "PAS",
    "mpp": 3,
    "preset": "smoke",
    "phantom": {"stains": 2, "train": 1, "val": 1, "test": 1, "size_px": 384},
    "methods": [],
    "targets": [],
    "pixelcnn": {"stains": []},
}
FIGURE = "training_unet"
WATCHED_SECONDS = 20


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float
    """That of the largest process."""


class Side(NamedTuple):
    """A checkout, and the folder of its study."""

    checkout: Path
    folder: Path

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / "printed.txt").open("ab") as printed:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "stainshift", *arguments],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": str(self.checkout / "pipeline")},
                stdout=subprocess.DEVNULL,
                stderr=printed,
                process_group=0,
            )

    def cost(self, *arguments: str) -> Cost:
        _, status, usage = os.wait4(self.start(*arguments).pid, 0)
        if status:
            sys.exit((self.folder / "printed.txt").read_text()[-3000:])
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)

    def in_folder(self, name: str) -> "Side":
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self._replace(folder=self.folder / name)

    @contextmanager
    def amended(self, section: str, **keys: object) -> Iterator[None]:
        path = self.folder / STUDY
        before = path.read_text()
        study = YAML(typ="safe").load(before)
        YAML().dump(study | {section: study.get(section, {}) | keys}, path)
        try:
            yield
        finally:
            path.write_text(before)


def compare(name: str, unit: str, pairs: list[tuple[float, ...]]) -> None:
    """Print the medians of ours and the baseline's, and the median and range of their ratio."""
    ours, baseline = map(median, zip(*pairs, strict=True))
    ratios = [first / second for first, second in pairs]
    spread = f"{min(ratios):.2f}–{max(ratios):.2f}" if len(pairs) > 1 else "one round"
    print(f"{name}: {ours:.1f} {unit} against {baseline:.1f}, {median(ratios):.2f} ({spread})", flush=True)


def redraw(side: Side, dpi: int) -> Cost:
    with side.amended("report", dpi=dpi):
        return (
            side.cost("report", STUDY, "--only", FIGURE) if side.checkout == OURS else side.cost("run", STUDY)
        )


def controller_percent(side: Side) -> float:
    """Return the share of a core that the launcher and Snakemake take while one training of many runs."""
    before = set(side.folder.glob("models/*/progress.json"))
    with (
        side.amended("unet", seeds=20, steps_per_epoch=5000),
        side.start("run", STUDY, "--cores", "1") as run,
    ):
        try:
            while set(side.folder.glob("models/*/progress.json")) == before and run.poll() is None:
                time.sleep(1)
            controllers = [launcher := psutil.Process(run.pid), *launcher.children()]
            spent = -sum(sum(process.cpu_times()[:2]) for process in controllers)
            time.sleep(WATCHED_SECONDS)
            spent += sum(sum(process.cpu_times()[:2]) for process in controllers)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    return 100 * spent / WATCHED_SECONDS


def many_patches(sides: list[Side], patches: int, rounds: int) -> None:
    import many_patches as writing

    for side in sides:
        if not (side.folder / STUDY).exists():
            writing.write_patches(side.folder)
        writing.write_sheet(side.folder, patches)
        side.cost("check", STUDY, "--json")
    costs = [[side.cost("run", STUDY, "-n", "--quiet", "all") for side in sides] for _ in range(rounds)]
    name = f"A dry run with {patches:,} patches"
    compare(name, "CPU s", [tuple(cost.cpu_seconds for cost in pair) for pair in costs])
    compare(name, "MB", [tuple(cost.peak_mb for cost in pair) for pair in costs])


def main(asked: argparse.Namespace, folder: Path) -> None:
    roots = [Side(OURS, folder / "ours"), Side(asked.baseline.resolve(), folder / "baseline")]
    sides = [side.in_folder("study") for side in roots]

    def in_turn(name: str, work: Callable[[Side, int], Cost], rounds: int = asked.rounds) -> None:
        compare(name, "CPU s", [tuple(work(side, n).cpu_seconds for side in sides) for n in range(rounds)])

    if set(asked.rows) - {"patches"}:
        is_fresh = not any((side.folder / "results").exists() for side in sides)
        for side in sides:
            if asked.small:
                YAML().dump(SMALL, side.folder / STUDY)
            else:
                shutil.copy(side.checkout / "config.yaml", side.folder / STUDY)
        first = "The whole study" if is_fresh else "Finishing the kept study"
        in_turn(first, lambda side, _: side.cost("run", STUDY), rounds=1)
    if "idle" in asked.rows:
        in_turn("A run with nothing to do", lambda side, _: side.cost("run", STUDY))
        in_turn("status", lambda side, _: side.cost("status", STUDY))
    if "redraw" in asked.rows:
        in_turn("Redrawing one figure", lambda side, number: redraw(side, 301 + number))
    if "controller" in asked.rows:
        compare("The controller", "% of a core", [tuple(map(controller_percent, sides))])
    if "patches" in asked.rows:
        many_patches([side.in_folder("patches") for side in roots], asked.patches, asked.rounds)


if __name__ == "__main__":
    every = ["study", "idle", "redraw", "controller", "patches"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("rows", nargs="*", default=every, help=f"Any of {', '.join(every)}.")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--patches", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="Work in this folder, and go on with the studies in it.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, (arguments.keep or Path(scratch)).resolve())
