"""A study's own copies of its pretrained encoders. They are fetched once, because nodes have no network.

.stainshift/encoders/HASH/         an encoder's files
.stainshift/encoders/converted/    checkpoints of timm, saved as safetensors
.stainshift/encoders/known.json    for each `encoder` of the study file, what was fetched and from which files
models/NAME/encoder/               the same files again, so that a model's folder is whole by itself
"""

import hashlib
import json
import math
import os
import pkgutil
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from pydantic import Field, TypeAdapter, ValidationError

from stainshift.cohort.fingerprints import fingerprint
from stainshift.cohort.samples import File
from stainshift.config.encoder import DEFAULT_ENCODER, OnEncoder
from stainshift.config.patches import EncoderFacts
from stainshift.config.study import Method, NamedSegmenter, Study
from stainshift.core.errors import Problem
from stainshift.core.files import replacing, sha256, write_bytes
from stainshift.core.hashing import KEY_LENGTH
from stainshift.core.own_process import run_module
from stainshift.core.records import Frozen
from stainshift.plan.plan import STATE
from stainshift.store.models import ENCODER_FILES, ENCODER_NOTICES
from stainshift.store.timm_layout import CHECKPOINT, WEIGHTS, is_timm, read_layout, timm_scaling

ENCODERS = STATE / "encoders"
KNOWN = ENCODERS / "known.json"
CONVERTED = ENCODERS / "converted"
GATHERED = Path(sys.prefix, "share", "stainshift", "encoders")
"""The encoders that were installed with stainshift, from the folder of `stainshift gather`."""
CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
TRIAL, CONVERSION = "stainshift.networks.encoder_trial", "stainshift.networks.timm_encoder"
"""These modules are named and not imported, because planning imports no torch."""


class Fetched(Frozen):
    facts: EncoderFacts
    files: dict[str, File]
    tried: bool = False
    """Whether `transformers` has built it from all of its weights."""
    checkpoint: File | None = None
    """The file from which its weights were converted, if they were."""
    from_hub: bool = False
    """Whether its name is known to be one on Hugging Face, and not a folder's path."""


Entry = TypeVar("Entry", Method, NamedSegmenter)
_KNOWN = TypeAdapter(dict[str, Fetched])
Share = Annotated[float, Field(ge=0, le=1)]
_SCALING: TypeAdapter[Any] = TypeAdapter(Share | tuple[Share] | tuple[Share, Share, Share])


def encoder_folder(facts: EncoderFacts) -> Path:
    """Return the folder of an encoder's files, relative to the study's."""
    return ENCODERS / facts.sha256[:KEY_LENGTH]


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in ENCODER_FILES for path in folder.glob(pattern) if path.name[0] != ".")


def _notices_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in ENCODER_NOTICES for path in folder.glob(pattern) if path.is_file())


def _joint_hash(hashes: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def holds_encoder(folder: Path, facts: EncoderFacts) -> bool:
    return _joint_hash({path.name: sha256(path) for path in _files_in(folder)}) == facts.sha256


def gathered_name(name: str) -> str:
    """Return the name of the folder in which an encoder from Hugging Face is gathered."""
    return quote(name, safe="")


def _download(name: str) -> Path:
    if (gathered := GATHERED / gathered_name(name)).is_dir():
        return gathered
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

    patterns = [*ENCODER_FILES, *ENCODER_NOTICES]
    try:
        source = Path(snapshot_download(name, allow_patterns=patterns))
        if _needs_conversion(source, name):
            source = Path(snapshot_download(name, allow_patterns=[*patterns, CHECKPOINT]))
        return source
    except Problem:
        raise
    except GatedRepoError:
        raise Problem(
            f"The encoder '{name}' is gated. Request access at https://huggingface.co/{name}, and log in "
            "with `hf auth login` or set HF_TOKEN."
        ) from None
    except (RepositoryNotFoundError, HFValidationError):
        raise Problem(
            f"The encoder '{name}' is neither a folder beside the study file nor a public model on Hugging "
            "Face. Correct the name or, if the model is private, log in with `hf auth login`."
        ) from None
    except Exception as error:  # The hub's client has many for a missing network.
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise Problem(
            f"The encoder '{name}' is no folder here, and cannot be fetched from Hugging Face: {reason}\n"
            f"  On a machine with a network, run `hf download {name} --local-dir encoder`. Copy that folder "
            "beside the study file, and write `encoder: encoder`. Or install from `stainshift gather`."
        ) from None


def _read_json(file: Path, name: str) -> dict[str, Any]:
    try:
        return TypeAdapter(dict[str, Any]).validate_json(file.read_bytes())
    except FileNotFoundError:
        raise Problem(f"The encoder '{name}' has no {file.name}. Copy it from the encoder's page.") from None
    except ValidationError:
        raise Problem(f"The {file.name} of the encoder '{name}' is damaged. Copy it again.") from None


def read_config(folder: Path) -> dict[str, Any]:
    """Return the config of an encoder that has been checked."""
    return _read_json(folder / CONFIG, str(folder))


def read_scaling(folder: Path, name: str) -> dict[str, Any]:
    """Return how an encoder's input is scaled, under the keys of `transformers`."""
    config = _read_json(folder / CONFIG, name)
    return timm_scaling(config) if is_timm(config) else _read_json(folder / PREPROCESSOR, name)


def _require_scaling(scaling: dict[str, Any], name: str, *, of_timm: bool) -> None:
    """Refuse an encoder whose files do not say how RGB in [0, 1] becomes its input."""
    normalised = scaling.get("do_normalize", True)
    for key in ("image_mean", "image_std") if normalised else ():
        try:
            _SCALING.validate_python(scaling.get(key))
        except ValidationError:
            file = f"pretrained_cfg of timm in the {CONFIG}" if of_timm else PREPROCESSOR
            stated = key.removeprefix("image_") if of_timm else key
            raise Problem(
                f"The {file} of the encoder '{name}' states no {stated} for RGB from 0 to 1. Add the "
                "three numbers with which the encoder was trained; its page should give them."
            ) from None
    factor = scaling.get("rescale_factor") or 1 / 255
    if scaling.get("do_rescale", True) and not math.isclose(factor, 1 / 255, rel_tol=0.01):
        raise Problem(
            f"The {PREPROCESSOR} of the encoder '{name}' has a rescale_factor other than 1/255. Remove it, "
            "and state image_mean and image_std for RGB from 0 to 1."
        )


def _describe(source: Path, name: str, known: dict[str, File]) -> Fetched:
    names, config = [path.name for path in _files_in(source)], _read_json(source / CONFIG, name)
    if of_timm := is_timm(config):
        try:
            layout = read_layout(source, config)
        except Problem as problem:
            raise Problem(f"The encoder '{name}' is in the format of timm, but {problem}") from None
        config = {
            "patch_size": layout.token_px,
            "hidden_size": layout.width,
            "num_hidden_layers": layout.blocks,
        }
    if not any(file.endswith(".safetensors") for file in names):
        raise Problem(
            f"The encoder '{name}' has no .safetensors file. Weights in other formats can run code."
        )
    _require_scaling(read_scaling(source, name), name, of_timm=of_timm)
    files = {file: fingerprint(source, file, known.get(file)) for file in names}
    try:
        config = config.get("vision_config", config)
        facts = EncoderFacts(
            sha256=_joint_hash({file: found.fingerprint for file, found in files.items()}),
            token_px=config["patch_size"],
            width=config["hidden_size"],
            blocks=config["num_hidden_layers"],
        )
    except (ValueError, KeyError, AttributeError):
        raise Problem(
            f"'{name}' is no plain vision transformer in the format of `transformers`: its {CONFIG} must "
            "state patch_size, hidden_size and num_hidden_layers."
        ) from None
    return Fetched(facts=facts, files=files)


def _fault(copy: Path, facts: EncoderFacts) -> str:
    """Return why the encoder cannot be used, or nothing. A process without torch leaves that to another."""
    if "torch" in sys.modules:
        return pkgutil.resolve_name(f"{TRIAL}:fault")(copy, facts)
    return run_module(TRIAL, str(copy), facts.model_dump_json()).fault


def _needs_conversion(source: Path, name: str) -> bool:
    return is_timm(_read_json(source / CONFIG, name)) and not (source / WEIGHTS).is_file()


def _converted(folder: Path, source: Path, name: str, checkpoint: File) -> Path:
    """Return a folder with the encoder's checkpoint as safetensors, so that no job has to unpickle it."""
    converted = folder / CONVERTED / checkpoint.fingerprint[:KEY_LENGTH]
    config, copy = (source / CONFIG).read_bytes(), converted / CONFIG
    if not copy.is_file() or copy.read_bytes() != config:
        write_bytes(copy, config)
    if not (converted / WEIGHTS).is_file():
        with replacing(converted / WEIGHTS) as partial:
            files = str(source / CHECKPOINT), str(partial)
            convert = "torch" in sys.modules and pkgutil.resolve_name(f"{CONVERSION}:convert")
            if fault := convert(*files) if convert else run_module(CONVERSION, *files).fault:
                raise Problem(
                    f"The encoder '{name}' is in the format of timm, but its {CHECKPOINT} cannot be used. "
                    f"{fault} Copy it again, or save its weights as {WEIGHTS}."
                )
            shutil.copymode(copy, partial)  # safetensors lets only the owner read, and studies are shared.
    return converted


def _copied(folder: Path, name: str, known: Fetched | None) -> Fetched:
    """A name stands for what it gave the first time. A folder is read again if its files have changed."""
    source = folder / Path(name).expanduser()
    if from_hub := not source.is_dir():
        if known and all((folder / encoder_folder(known.facts) / file).is_file() for file in known.files):
            return known
        source = _download(name)
    checkpoint, notices = None, _notices_in(source)
    if _needs_conversion(source, name) and (source / CHECKPOINT).is_file():
        checkpoint = fingerprint(source, CHECKPOINT, known.checkpoint if known else None)
        source = _converted(folder, source, name, checkpoint)
    fetched = _describe(source, name, known.files if known else {})
    for file in fetched.files:
        if not (copy := folder / encoder_folder(fetched.facts) / file).is_file():
            with replacing(copy) as partial:
                shutil.copyfile(source / file, partial)
    for notice in notices:
        copy = folder / encoder_folder(fetched.facts) / notice.name
        if not copy.is_file() or copy.read_bytes() != notice.read_bytes():
            write_bytes(copy, notice.read_bytes())
    return fetched.model_copy(update={"checkpoint": checkpoint, "from_hub": from_hub})


def _fetch(folder: Path, name: str, known: Fetched | None) -> Fetched:
    fetched = _copied(folder, name, known)
    has_passed = known and known.tried and known.facts == fetched.facts
    if not has_passed and (fault := _fault(folder / encoder_folder(fetched.facts), fetched.facts)):
        raise Problem(f"The encoder '{name}' cannot be used. {fault}")
    return fetched.model_copy(update={"tried": True})


def _known(folder: Path) -> dict[str, Fetched]:
    try:
        return _KNOWN.validate_json((folder / KNOWN).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}


def hub_name(folder: Path, settings: OnEncoder) -> str | None:
    """Return the encoder's name on Hugging Face, or None if it may be the path of a user's folder."""
    fetched = _known(folder).get(settings.encoder)
    was_fetched = fetched and fetched.from_hub and fetched.facts == settings.encoder_facts
    return settings.encoder if was_fetched or settings.encoder == DEFAULT_ENCODER else None


def fetch_encoder(folder: Path, name: str) -> EncoderFacts:
    """Return an encoder's facts. Its files are then in the study's folder."""
    known = _known(folder)
    fetched = _fetch(folder, name, known.get(name))
    if fetched != known.get(name):
        write_bytes(folder / KNOWN, _KNOWN.dump_json(known | {name: fetched}))
    return fetched.facts


def with_encoders(folder: Path, study: Study) -> Study:
    """Return the study with the `encoder_facts` of the models that it trains. A borrowed one has its own."""

    def filled(entry: Entry) -> Entry:
        settings = entry.settings
        if not isinstance(settings, OnEncoder) or getattr(entry, "borrowed", None):
            return entry
        facts = fetch_encoder(folder, settings.encoder)
        return entry.model_copy(update={"settings": settings.model_copy(update={"encoder_facts": facts})})

    segmenters = *map(filled, study.named_segmenters), *study.outside_segmenters
    return study.with_methods(filled).model_copy(update={"segmenters": segmenters})


def give_encoder(source: Path, destination: Path) -> None:
    """Copy an encoder's files. Hard links, which take no room, serve where the file system allows them."""
    for path in (*_files_in(source), *_notices_in(source)):
        with replacing(destination / path.name) as partial:
            try:
                os.link(path, partial)
            except OSError:
                shutil.copyfile(path, partial)
