"""A profile for Snakemake's Slurm executor, as a site would hand it out."""

from ruamel.yaml import YAML

DEFAULTS = {
    "slurm_partition": "cpu",
    "slurm_account": "everyone",
    "mem_mb_per_cpu": 1800,
    "runtime": 30,
    "slurm_extra": "'--nice=5'",
}
AS_MODULE = """
from stainshift import SNAKEFILE

module stainshift:
    snakefile: SNAKEFILE
    config: {"study": "study.yaml"}

use rule * from stainshift as ss_*
"""


def site_profile(parent, defaults=None, **options):
    profile = {"executor": "slurm", "jobs": 20, "default-resources": DEFAULTS | (defaults or {})}
    profile |= {"slurm-status-command": "squeue", "slurm-init-seconds-before-status-checks": 2}
    (parent / "site").mkdir(parents=True, exist_ok=True)
    YAML().dump(profile | options, parent / "site" / "config.yaml")
    return parent / "site"
