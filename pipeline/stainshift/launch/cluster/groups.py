"""Which short jobs share a submission on a cluster, and so wait in the queue only once."""

from collections import defaultdict
from collections.abc import Mapping

from stainshift.config.cluster import Work
from stainshift.plan.jobs import STEPS, Job, SlideJob, TrainJob
from stainshift.plan.plan import Plan


def _work(job: Job) -> Work:
    return "slides" if STEPS[job.step].stage == "Slides and patches" else "infer"


def job_groups(plan: Plan, sizes: Mapping[Work, int]) -> dict[str, str]:
    """The name of each short job's group. Trainings and whole slides have none.

    A group's jobs are equally deep in the graph, so no two groups can wait for each other. Jobs that use the
    same models come together, so that a group can start soon after those are trained.
    """
    depths: dict[str, int] = {}
    alike: dict[tuple[Work, int], list[Job]] = defaultdict(list)
    for job in plan.jobs.values():  # Each comes after its inputs.
        depths[job.name] = 1 + max((depths[name] for name in job.inputs), default=0)
        if not isinstance(job, TrainJob | SlideJob):
            alike[_work(job), depths[job.name]].append(job)
    groups = {}
    for (work, depth), jobs in alike.items():
        for position, member in enumerate(sorted(jobs, key=plan.trainings_behind)):
            groups[member.name] = f"{work}-{depth}-{position // sizes[work] + 1}"
    return groups
