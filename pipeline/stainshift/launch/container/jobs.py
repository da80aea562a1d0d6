"""Holding Snakemake's `--sdm` against cluster.yaml, and giving the rules their container."""

import os

from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.errors import Problem
from stainshift.launch.container import apptainer
from stainshift.launch.container.trial import container_problems
from stainshift.launch.snakemake_internals import Snakemake
from stainshift.plan.plan import Launch


def prepare_container(snakemake: Snakemake, launch: Launch) -> str | None:
    """Set this machine's Apptainer up for the jobs, and return their image, or None if they run without."""
    if not (launch.container and snakemake.uses_apptainer):
        return None
    os.environ.update(apptainer.variables(launch.container))
    return apptainer.linked_image(launch.container)


def require_container(snakemake: Snakemake, launch: Launch, *, on_cluster: bool) -> None:
    """Refuse a run whose jobs would miss the container that was asked for, or would fail in it."""
    if launch.container and not snakemake.uses_apptainer:
        raise Problem(f"{CLUSTER_FILE} names a container. Add `--sdm apptainer`, or take `container` out.")
    if launch.container:
        arguments = snakemake.apptainer_arguments
        if faults := container_problems(
            launch.container, launch.plan, on_cluster=on_cluster, arguments=arguments
        ):
            raise Problem(*faults)
    elif snakemake.uses_apptainer and launch.cluster.container is None:
        raise Problem(
            f"The options or the profile say `--sdm apptainer`, but {CLUSTER_FILE} names no image. Put "
            "`container: stainshift.sif` there, or `container: false` to run the jobs without one. "
            f"{apptainer.HOW_TO_BUILD}."
        )
