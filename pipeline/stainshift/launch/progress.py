"""How far a run is, and how long the rest should take."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple, get_args

from stainshift.launch.events import Event
from stainshift.plan.jobs import Stage, TrainJob
from stainshift.plan.plan import Plan
from stainshift.store.job_progress import progress_of
from stainshift.store.models import StoredModel

REPORT_STAGE = "Report"


class Training(NamedTuple):
    name: str
    """Without its key."""
    step: int
    steps: int
    seconds_left: float


class RunProgress:
    """Follows the events of a run, also when Snakemake is started again."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self.is_planned = False
        """False until Snakemake has said which jobs it will run."""
        self._unstarted: Counter[str] = Counter()
        """By rule, how many jobs are still to start."""
        self._of_rule: dict[str, list[str]] = defaultdict(list)
        """By rule, the jobs that may be those. The ones that lack their output come first."""
        self.started_at: dict[str, float] = {}
        """Of the jobs that are running or queued."""
        self.seconds: dict[str, float] = {}
        """Of the finished jobs."""
        self.failed: set[str] = set()
        self._first_start: float | None = None

    def _plan(self, rules: Counter[str]) -> None:
        self.is_planned, self._unstarted, self.started_at, self.failed = True, rules, {}, set()
        self._of_rule = defaultdict(list, {rule: [rule] for rule in rules})
        self._of_rule.update({job.rule_name: [] for job in self.plan.jobs.values()})
        for job in sorted(self.plan.jobs.values(), key=lambda job: (self.folder / job.output).exists()):
            self._of_rule[job.rule_name].append(job.name)

    @property
    def waiting(self) -> set[str]:
        """The jobs that are still to start, or others of their rules that stand in for them."""
        return {name for rule, count in self._unstarted.items() for name in self._of_rule[rule][:count]}

    def update(self, event: Event) -> None:
        if event.kind == "planned":
            self._plan(Counter(event.jobs))
            return
        for job in event.jobs:
            rule = self.plan.jobs[job].rule_name if job in self.plan.jobs else job
            if job in self._of_rule[rule]:
                self._of_rule[rule].remove(job)
                self._unstarted -= Counter([rule])
            self.failed.discard(job)
            started_at = self.started_at.pop(job, event.at)
            if event.kind == "started":
                self.started_at[job] = event.at
                self._first_start = self._first_start or event.at
            elif event.kind == "finished":
                self.seconds[job] = event.at - started_at
            else:
                self.failed.add(job)

    @property
    def jobs(self) -> set[str]:
        return {*self.waiting, *self.started_at, *self.seconds, *self.failed}

    def stages(self) -> dict[str, tuple[int, int]]:
        """The jobs done, and all jobs, of each stage that has any."""
        by_stage: dict[str, list[str]] = {stage: [] for stage in (*get_args(Stage), REPORT_STAGE)}
        for name in self.jobs:
            job = self.plan.jobs.get(name)
            by_stage[job.stage if job else REPORT_STAGE].append(name)
        return {
            stage: (len(self.seconds.keys() & names), len(names))
            for stage, names in by_stage.items()
            if names
        }

    def trainings(self) -> dict[str, Training]:
        """By job, those that have taken a step, and the jobs that have prepared some of their windows."""
        found = {}
        for name, job in ((name, self.plan.jobs[name]) for name in self.started_at if name in self.plan.jobs):
            if isinstance(job, TrainJob):
                title, saved = (
                    job.model.name,
                    StoredModel(self.folder / self.plan.model_folder(name)).progress(),
                )
            else:
                title, saved = f"{job.step} {name.rpartition('-')[0]}", progress_of(self.folder / job.output)
            if saved.seconds_left is not None:
                found[name] = Training(title, saved.step, saved.steps, saved.seconds_left)
        return found

    def _groups(self, name: str) -> Iterator[str]:
        """The groups of jobs that take about as long as this one, the most alike first."""
        job = self.plan.jobs.get(name)
        if isinstance(job, TrainJob) and job.rule_name != "fit_reference":
            yield from (f"train {job.model.settings.kind}", "any training")
        else:
            yield from (job.rule_name if job else name, "any short job")

    def seconds_left(self, now: float) -> float | None:
        """From the times of like jobs in this run. None while some job has no like that has been timed."""
        if self._first_start is None:
            return None
        spent = {name: now - started_at for name, started_at in self.started_at.items()}
        left = {name: training.seconds_left for name, training in self.trainings().items()}
        timed = defaultdict(list)
        for name, seconds in (self.seconds | {name: spent[name] + left[name] for name in left}).items():
            for group in self._groups(name):
                timed[group].append(seconds)
        means = {group: mean(seconds) for group, seconds in timed.items()}
        for name in {*self.waiting, *spent} - left.keys():
            expected = next((means[group] for group in self._groups(name) if group in means), None)
            if expected is None:
                return None
            left[name] = max(expected - spent.get(name, 0), 0)
        at_once = (sum(self.seconds.values()) + sum(spent.values())) / max(now - self._first_start, 1)
        return max([sum(left.values()) / max(at_once, 1), *left.values()])
