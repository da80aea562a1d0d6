"""The `stainshift` command."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from stainshift import __version__
from stainshift.commands.check import print_check
from stainshift.commands.prune import delete_models, size_bytes, unused_models
from stainshift.commands.report import write_report_so_far
from stainshift.commands.run import run_study
from stainshift.commands.status import state_of_results, states
from stainshift.config.plugins import load_plugins
from stainshift.config.presets import Preset
from stainshift.core.errors import Problem, problems_listed
from stainshift.launch.check import check as check_study
from stainshift.store.study_outputs import StudyOutputs

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="The study file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="A folder under a study's models/.")]
Images = Annotated[
    list[Path], typer.Argument(metavar="IMAGE...", help="Images, folders of them, or a sheet.")
]
Output = Annotated[Path, typer.Option("--output", "-o", help="A file for one image, or a folder.")]
Stain = Annotated[str | None, typer.Option(help="Only the sheet's rows of this stain.")]
Strength = Annotated[
    float | None,
    typer.Option(min=0.01, max=1, help="The share of a residual CycleGAN's correction to apply."),
]
PixelSize = Annotated[
    float | None,
    typer.Option(min=0.01, max=100, help="µm per pixel: for one image, or for those that state none."),
]
SceneNumber = Annotated[int | None, typer.Option(min=1, help="Which scene of a TIFF that has several.")]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="The plugin of the model's method.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"stainshift {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Stain translation studies, from whole-slide images to a report."""


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    options_metavar="[STUDY.yaml] [SNAKEMAKE OPTIONS AND TARGETS]",
)
def run(context: typer.Context) -> None:
    """Check a study, then run it. Without one, run the demo in the current folder.

    Options such as -n, --cores 8 and --profile slurm go to Snakemake. --verbose shows its own messages.
    """
    with problems_listed():
        raise typer.Exit(run_study(context.args))


@app.command()
def check(
    study: StudyFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    profile: Annotated[
        str | None, typer.Option(help="Also try this profile's cluster with two tiny jobs.")
    ] = None,
    wait: Annotated[float, typer.Option(min=0, metavar="MINUTES", help="How long those may take.")] = 10,
) -> None:
    """Open every slide and annotation, list all problems, and print the plan with its cost."""
    with problems_listed():
        print_check(study, as_json=as_json, profile=profile, wait_minutes=wait)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of slides.")],
    study: Annotated[str | None, typer.Option(metavar="NAME", help="Copy this shipped study file.")] = None,
    mpp: Annotated[
        float | None, typer.Option(min=0.01, help="µm per pixel of images that state none.")
    ] = None,
    preset: Annotated[
        Preset | None, typer.Option(help="The study's preset. Default: gpu where there is a GPU, else paper.")
    ] = None,
    official_split: Annotated[
        bool, typer.Option("--official-split", help="For GlaS: the challenge's split, which leaks patients.")
    ] = False,
    pattern: Annotated[
        str | None, typer.Option(help="What the file names hold, such as '{patient}_{stain}_*'.")
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Only fill in the empty splits of the existing sheet, by patient.")
    ] = False,
) -> None:
    """Write a study file and a sample sheet for a folder of slides."""
    from stainshift.commands.init import propose_split, write_study  # The others start without slide readers.

    with problems_listed():
        if not split:
            print(
                write_study(
                    folder, study, preset=preset, mpp=mpp, official_split=official_split, pattern=pattern
                )
            )
        elif study or mpp or preset or official_split or pattern:
            raise Problem(
                "--split changes only the splits of an existing sheet. Give it without other options."
            )
        else:
            print(propose_split(folder))


@app.command()
def status(study: StudyFile) -> None:
    """Show how far each model is, and whether the results are up to date."""
    with problems_listed():
        outputs = StudyOutputs(study.parent, check_study(study).require_plan())
        found = states(outputs)
        width = max(map(len, found), default=0)
        for name, state in found.items():
            print(f"{name:{width}}  {state}")
        print(state_of_results(outputs), file=sys.stderr)


@app.command()
def report(study: StudyFile) -> None:
    """Write a report of what has finished so far, also while the study runs."""
    with problems_listed():
        print(f"The report is {write_report_so_far(study)}")


@app.command()
def translate(
    model: ModelFolder,
    images: Images,
    to: Annotated[str, typer.Option(metavar="STAIN", help="The stain to translate into.")],
    output: Output,
    mpp: PixelSize = None,
    scene: SceneNumber = None,
    stain: Stain = None,
    strength: Strength = None,
    epoch: Annotated[int | None, typer.Option(min=1, help="Use this epoch's snapshot.")] = None,
    plugins: Plugins = None,
) -> None:
    """Translate whole slides into pyramidal TIFFs, at the model's resolution."""
    from stainshift.commands.translate import translate_images  # The other commands start without torch.

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Removes the partial file, as Ctrl-C does.
    with problems_listed():
        load_plugins(plugins or ())
        all_done = translate_images(
            model, images, output, to=to, mpp=mpp, scene=scene, stain=stain, epoch=epoch, strength=strength
        )
    raise typer.Exit(0 if all_done else 1)


@app.command()
def segment(
    model: ModelFolder,
    images: Images,
    output: Output,
    mpp: PixelSize = None,
    scene: SceneNumber = None,
    stain: Stain = None,
    strength: Strength = None,
    through: Annotated[
        Path | None, typer.Option(metavar="MODEL_DIR", help="First translate with this model, as MDS1 does.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="The outlines' class in QuPath. Default: the model's.")
    ] = None,
    min_area: Annotated[
        float | None,
        typer.Option(min=0, metavar="µm²", help="Leave out smaller outlines. Default: the model's."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Outline the objects that a segmenter finds, as GeoJSON for QuPath."""
    from stainshift.commands.segment import segment_images

    with problems_listed():
        load_plugins(plugins or ())
        all_done = segment_images(
            model,
            images,
            output,
            mpp=mpp,
            scene=scene,
            stain=stain,
            through=through,
            strength=strength,
            label=label,
            min_area_um2=min_area,
        )
    raise typer.Exit(0 if all_done else 1)


@app.command()
def export(
    study: StudyFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    patch_px: Annotated[int | None, typer.Option(min=8, max=4096, help="Default: the CycleGAN's.")] = None,
    patches: Annotated[int | None, typer.Option(min=1, help="Per stain. Default: the CycleGAN's.")] = None,
) -> None:
    """Write the training patches as trainA and trainB folders, for a translator that trains elsewhere."""
    from stainshift.commands.export import export_patches

    with problems_listed():
        print(
            f"Wrote {export_patches(study, output, patch_px=patch_px, patches=patches):,} patches to {output}"
        )


@app.command()
def gather(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder.")],
    studies: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[STUDY.yaml]...", help="Whose encoders to gather. Default: the usual one."),
    ] = None,
    torch: Annotated[
        str | None, typer.Option(help="pip's arguments for a build of torch. Default: the installed one.")
    ] = None,
) -> None:
    """Gather the wheels and encoders with which stainshift installs and runs without a network."""
    from stainshift.commands.gather import gather as gather_into

    with problems_listed():
        print(gather_into(studies or [], output, torch))


@app.command()
def selftest(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY.yaml]", help="The study whose cost to estimate.")
    ] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(help="The sizes to test. Default: the study's, else paper on a GPU and cpu without."),
    ] = None,
) -> None:
    """Try every trainer and scorer on this machine's device, and print their times, memory and cost."""
    from stainshift.selftest.command import run_selftest

    with problems_listed():
        failures = run_selftest(study, preset)
    for failure in failures:
        print(f"- {failure}")
    raise typer.Exit(1 if failures else 0)


@app.command()
def prune(
    study: StudyFile, yes: Annotated[bool, typer.Option("--yes", help="Delete them for good.")] = False
) -> None:
    """List the models that the study has trained and no longer uses."""
    with problems_listed():
        unused, kept = unused_models(study.parent, check_study(study).require_plan())
        for stored, reason in kept.items():
            print(f"Kept, because {reason}: {stored.folder}")
        for stored in unused:
            print(f"{stored.folder}  {size_bytes(stored) / 1e6:.1f} MB")
        if not unused:
            print("There is nothing to delete." if kept else "The study uses every stored model.")
        elif yes:
            delete_models(study.parent, unused)
            print(f"Deleted {len(unused)} models.")
        else:
            print(f"Nothing was deleted. To delete these {len(unused)} models for good, add --yes.")
