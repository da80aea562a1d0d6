"""What Apptainer is told: the image, the folders to bind, and whether to pass the GPUs through.

All but the image goes through Apptainer's environment variables, which leaves `--apptainer-args` to the user.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from stainshift.config.cluster import CLUSTER_FILE
from stainshift.core.errors import Problem, problems_listed
from stainshift.core.files import write_text
from stainshift.core.hashing import digest
from stainshift.launch.container.folders import folders_to_bind
from stainshift.plan.plan import STATE, Container

LINKS = STATE / "containers"
CACHE = STATE / "cache"
FOR_NODES = "container.json"
INSIDE_VARIABLE = "STAINSHIFT_IN_CONTAINER"
HOW_TO_BUILD = "`apptainer build stainshift.sif envs/apptainer.def` builds one in a checkout of stainshift"


def program() -> str:
    for name in ("apptainer", "singularity"):
        if shutil.which(name):
            return name
    raise Problem(
        f"{CLUSTER_FILE} names a container, but there is no `apptainer` or `singularity` here. Load its "
        "module before you start stainshift, and in `setup` for the nodes."
    )


def linked_image(container: Container) -> str:
    """Return a link to the image, relative to the study's folder. Snakemake takes no path with a space."""
    link = container.study_folder / LINKS / digest(str(container.image))
    if not link.is_symlink() or link.readlink() != container.image:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(container.image)
    return str(link.relative_to(container.study_folder))


def variables(container: Container) -> dict[str, str]:
    """Return the environment in which this machine's Apptainer starts jobs, with the user's binds kept."""
    prefix = program().upper()
    ours = [*container.folders, *folders_to_bind([Path(tempfile.gettempdir())])]
    binds = [*map(str, ours), *filter(None, os.environ.get(f"{prefix}_BIND", "").split(","))]
    # A node may lack a folder of the login node, and Apptainer would then start no job at all.
    binds = [bind for bind in binds if Path(bind.partition(":")[0]).exists()]
    has_gpus = container.use_gpus and (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists())
    return {
        f"{prefix}_BIND": ",".join(dict.fromkeys(binds)),
        **({f"{prefix}_NV": "1"} if has_gpus else {}),
        # The machine's own packages, as a module adds them, would hide those of the image.
        f"{prefix}ENV_PYTHONPATH": str(container.code),
        f"{prefix}ENV_PYTHONHOME": "",
        # Snakemake makes the study's folder the home, where libraries would leave their caches.
        f"{prefix}ENV_XDG_CACHE_HOME": str(container.study_folder / CACHE),
        f"{prefix}ENV_XDG_CONFIG_HOME": str(container.study_folder / CACHE),
    }


def command(container: Container, words: list[str], arguments: str = "") -> list[str]:
    """Return the command that runs these words as Snakemake runs a job, from the study's folder."""
    home = str(container.study_folder.resolve())
    start = [program(), "exec", "--home", home, *shlex.split(os.path.expandvars(arguments))]
    return [*start, str(container.image), "bash", "-c", f"exec {shlex.join(words)}"]


def leave_for_nodes(folder: Path, container: Container | None) -> None:
    """Say in the study's folder in which container, if any, the tiny jobs of `check --profile` are to run."""
    if container:
        write_text(folder / STATE / FOR_NODES, container.model_dump_json())
    elif (folder / STATE / FOR_NODES).exists():
        (folder / STATE / FOR_NODES).unlink()


def restart_in_container(state_folder: Path) -> None:
    """Start this program again in the container that `leave_for_nodes` has named, unless it is in there."""
    if INSIDE_VARIABLE in os.environ or not (state_folder / FOR_NODES).is_file():
        return
    container = Container.model_validate_json((state_folder / FOR_NODES).read_bytes())
    with problems_listed():
        start = command(container, ["python", *sys.orig_argv[1:]])
        os.chdir(container.study_folder)
        os.execvpe(start[0], start, os.environ | variables(container) | {INSIDE_VARIABLE: "1"})
