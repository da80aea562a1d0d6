"""The options of the commands that work on any images, without a study."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from stainshift.config.methods.classical import DEFAULT_NORMALISER
from stainshift.config.plugins import load_plugins
from stainshift.core.errors import problems_listed
from stainshift.core.garbage import importing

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
    with importing():  # The other commands start without torch.
        from stainshift.commands.translate import translate_images

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Removes the partial file, as Ctrl-C does.
    with problems_listed():
        load_plugins(plugins or ())
        all_done = translate_images(
            model, images, output, to=to, mpp=mpp, scene=scene, stain=stain, epoch=epoch, strength=strength
        )
    raise typer.Exit(0 if all_done else 1)


def normalise(
    images: Images,
    like: Annotated[Path, typer.Option(metavar="IMAGE", help="The reference, whose colours they get.")],
    output: Output,
    method: Annotated[str, typer.Option(help="reinhard, macenko or vahadane.")] = DEFAULT_NORMALISER,
    jpeg_quality: Annotated[
        int | None,
        typer.Option(min=1, max=100, help="Also compress slides as JPEG. Default: lossless; JPEG files 95."),
    ] = None,
    mpp: PixelSize = None,
    scene: SceneNumber = None,
    like_scene: Annotated[int | None, typer.Option(min=1, help="Which scene of the reference.")] = None,
    stain: Stain = None,
) -> None:
    """Bring images and whole slides to one reference's colours. It needs no study."""
    with importing():
        from stainshift.commands.normalise import normalise_images

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with problems_listed():
        all_done = normalise_images(
            images,
            output,
            like=like,
            like_scene=like_scene,
            method=method.lower(),
            jpeg_quality=jpeg_quality,
            mpp=mpp,
            scene=scene,
            stain=stain,
        )
    raise typer.Exit(0 if all_done else 1)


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
    with importing():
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
