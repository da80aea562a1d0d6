"""A model's card as Markdown, under Hugging Face's metadata. It names no patient, sample or path."""

import math
import shlex
from collections.abc import Iterable, Iterator

from huggingface_hub import EvalResult, ModelCardData

from stainshift import __version__
from stainshift.cohort.sheet import UNKNOWN_PATIENT
from stainshift.config.method import MethodSettings
from stainshift.config.models import SegmenterSettings
from stainshift.config.outside import ImagesSettings, OnnxSettings
from stainshift.config.plugins import is_plugin
from stainshift.config.tasks import ClassifierSettings
from stainshift.core.wording import counted, in_words
from stainshift.report.estimates import TOO_WIDE_MEANS
from stainshift.report.markdown import markdown_table, markdown_text
from stainshift.steps.cards.facts import CardFacts, Encoder
from stainshift.steps.cards.scores import CHANCE, MODELLING, PIXEL_F1, Score

FEW_PATIENTS = 10
NAMING_SETTINGS = {
    "reference": "It names a sample, and any other word will do in its place.",
    "encoder": "It may name a folder, and any other word will do in its place.",
    "file": "It is a path, of which only the last part is needed.",
    "images": "It names a folder.",
}
"""The settings whose values a card must not repeat, but `model.json` does."""


def _names(names: Iterable[str]) -> str:
    return in_words(map(markdown_text, names))


def _table(rows: list[dict[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    return markdown_table([headings, *([row.get(heading, "") for heading in headings] for row in rows)])


def _count(patients: frozenset[str]) -> int | None:
    return None if UNKNOWN_PATIENT in patients else len(patients)


def _counts(patients: frozenset[str], images: int) -> dict[str, str]:
    return {"Patients": f"{count:,}" if (count := _count(patients)) else "unknown", "Images": f"{images:,}"}


def _eval_results(facts: CardFacts, score: Score) -> Iterator[EvalResult]:
    patients = _count(score.patients)
    size = counted(score.images, "test image") + (f" of {counted(patients, 'patient')}" if patients else "")
    conditions = [f"{heading.lower()}: {value}" for heading, value in score.conditions.items()]
    for metric, reported in score.values.items():
        if metric.hub_type and math.isfinite(reported.value):
            yield EvalResult(
                task_type=score.task.hub_type,
                task_name=score.task.title,
                dataset_type="synthetic" if facts.study.phantom else "custom",
                dataset_name=f"{'Synthetic ' * bool(facts.study.phantom)}{score.stain}, {size}",
                dataset_config="; ".join([score.stain, *conditions, score.task.title.lower()]),
                dataset_split="test",
                dataset_args={"stain": score.stain, "images": score.images, "patients": patients},
                metric_type=metric.hub_type,
                metric_name=metric.title,
                metric_value=round(float(reported.value), 3),
            )


def _hub_task(facts: CardFacts) -> str:
    tasks = {
        SegmenterSettings: "image-segmentation",
        MethodSettings: "image-to-image",
        ClassifierSettings: "image-classification",
    }
    return next(
        (task for kind, task in tasks.items() if isinstance(facts.model.settings, kind)), MODELLING.hub_type
    )


def _metadata(facts: CardFacts) -> str:
    results = [result for score in facts.scores for result in _eval_results(facts, score)]
    data = ModelCardData(
        library_name="stainshift",
        pipeline_tag=_hub_task(facts),
        tags=["histopathology", facts.model.settings.kind, *["synthetic-data"] * bool(facts.study.phantom)],
        base_model=facts.encoder.hub_name if facts.encoder else None,
        model_name=facts.model.name if results else None,
        eval_results=results or None,
    )
    return f"---\n{data.to_yaml()}\n---"


def _purpose(facts: CardFacts) -> str:
    model, settings = facts.model, facts.model.settings
    if isinstance(settings, ImagesSettings):
        return f"It stands for images that another tool has translated into {_names(model.stains)}."
    if isinstance(settings, MethodSettings):
        return f"It translates images of tissue into {_names(settings.destinations(model.stains))}."
    if isinstance(settings, SegmenterSettings):
        noun = "class" if len(model.classes) == 1 else "classes"
        return f"It outlines objects of the {noun} {_names(model.classes)} in images of tissue."
    if isinstance(settings, ClassifierSettings):
        return f"It sorts patches of tissue into the classes {_names(settings.labels or ())}."
    return f"It says how likely a tile of tissue is to be of {_names(model.stains)}."


def _opening(facts: CardFacts) -> Iterator[str]:
    model = facts.model
    yield f"# {markdown_text(model.settings.title)}: {markdown_text(model.settings.listed(model.stains))}"
    if facts.study.phantom:
        yield "**All images of its study are synthetic. Its scores say nothing about real slides.**"
    if facts.study.preset == "smoke":
        yield "**Its study had the preset `smoke`, which only tries the pipeline. Its scores mean nothing.**"
    yield f"{_purpose(facts)} It works at **{model.mpp:g} µm per pixel**."


def _command(facts: CardFacts) -> list[str] | None:
    model, settings = facts.model, facts.model.settings
    plugin = ["--plugin", "PLUGIN.py"] * is_plugin(settings)
    if isinstance(settings, SegmenterSettings):
        through = ["--through", "TRANSLATOR_DIR"] * facts.needs_normalising
        return ["segment", "MODEL_DIR", "IMAGE", *through, *plugin, "-o", "OUT.geojson"]
    if isinstance(settings, MethodSettings) and not isinstance(settings, ImagesSettings):
        to = settings.destinations(model.stains)[0]
        return ["translate", "MODEL_DIR", "IMAGE", "--to", to, *plugin, "-o", "OUT.tif"]
    return None


def _applying(facts: CardFacts) -> Iterator[str]:
    yield "## Applying it"
    if (command := _command(facts)) is None:
        yield "No command applies it to other slides. It serves only its study's scores."
        return
    yield f"    {' '.join(shlex.join(['stainshift', *command]).splitlines())}"
    sentences = [
        "`MODEL_DIR` is this folder, and `IMAGE` a slide. The slide is brought to the model's resolution; "
        "if it states no pixel size, add `--mpp`."
    ]
    if "--through" in command:
        sentences.append("`TRANSLATOR_DIR` is the model that normalised its training images.")
    if "--plugin" in command:
        sentences.append("`PLUGIN.py` holds the model's code, and has to be handed on with it.")
    yield " ".join(sentences)


def _learning(facts: CardFacts) -> Iterator[str]:
    yield "## What it learnt from"
    if facts.learnt is None:
        yield "It was made elsewhere, so the study that wrote this card cannot say. Ask its makers."
        return
    kind = "Synthetic stain" if facts.study.phantom else "Stain"
    yield _table(
        [
            {kind: row.stain, "Used for": row.purpose, **_counts(row.patients, row.images)}
            for row in facts.learnt
        ]
    )


def _scores(facts: CardFacts) -> Iterator[str]:
    yield f"## Test scores{', on synthetic tissue' * bool(facts.study.phantom)}"
    if not facts.scores:
        yield "It has none: its study has no test images on which it could be scored."
    for task in dict.fromkeys(score.task for score in facts.scores):
        scores = [score for score in facts.scores if score.task == task]
        values = [value for score in scores for value in score.values.values()]
        sentences = [task.explanation]
        sentences += ["Square brackets hold 95% intervals."] * any(value.has_interval for value in values)
        sentences += [TOO_WIDE_MEANS] * any(value.is_too_wide for value in values)
        rows = [
            {"Stain": score.stain, **score.conditions, **_counts(score.patients, score.images)}
            | {metric.title: str(value) for metric, value in score.values.items()}
            for score in scores
        ]
        yield from (f"### {task.title}", _table(rows), " ".join(sentences))
    if facts.scores:
        yield "These are the scores of this one model. The study's report averages over seeds and folds."


def _limits_of_scores(facts: CardFacts) -> Iterator[str]:
    tested = frozenset().union(*(score.patients for score in facts.scores))
    learnt = frozenset().union(*(row.patients for row in facts.learnt or ()))
    yield (
        f"It was tested on one study's images of {_names(dict.fromkeys(s.stain for s in facts.scores))}. "
        "Other stains, laboratories, scanners and diseases may give much worse results."
    )
    if facts.learnt is None:
        yield "Whether it learnt from the test patients is unchecked. If it did, its scores are too high."
    elif UNKNOWN_PATIENT in tested | learnt:
        yield "Some images' patients are unknown. If it learnt from test patients, its scores are too high."
    elif shared := tested & learnt:
        yield f"It learnt from {counted(len(shared), 'test patient')} as well, so its scores are too high."
    fewest = min(filter(None, (_count(score.patients) for score in facts.scores)), default=FEW_PATIENTS)
    if fewest < FEW_PATIENTS:
        yield f"Scores that rest on only {counted(fewest, 'patient')} are uncertain."
    at_chance = [
        score.stain
        for score in facts.scores
        if CHANCE in score.values and score.values[PIXEL_F1].value <= score.values[CHANCE].value
    ]
    if at_chance:
        yield f"On {_names(dict.fromkeys(at_chance))}, it has a score that is no better than chance."


def _limits(facts: CardFacts) -> Iterator[str]:
    settings = facts.model.settings
    limits = ["It is for research, and not for diagnosis."]
    if isinstance(settings, MethodSettings):
        limits.append("A translation can invent or hide features, however real it looks.")
    if isinstance(settings, SegmenterSettings):
        limits.append("It can miss objects that look unlike those it learnt from. Check its outlines.")
    for way, flags in facts.failed_checks.items():
        limits.append(f"**It failed quality checks** for {markdown_text(str(way))}: it {flags}.")
    limits += _limits_of_scores(facts) if facts.scores else ["It is untested."]
    yield from ("## Limits", "\n".join(f"- {limit}" for limit in limits))


def _encoders_licence(encoder: Encoder) -> str:
    page = encoder.hub_name and f"<https://huggingface.co/{encoder.hub_name}>"
    named = (
        f"the pretrained encoder {markdown_text(encoder.hub_name)}"
        if encoder.hub_name
        else "a pretrained encoder"
    )
    if encoder.licence:
        terms = f"Its own card, `encoder/README.md`, states the licence **{markdown_text(encoder.licence)}**."
    else:
        terms = "**Its licence is not stated** in the metadata that came with it."
    return (
        f"It builds on {named}, of which `encoder/` holds a copy. {terms} Before you hand the model on, "
        f"read the encoder's terms {f'at {page}' if page else 'where it was published'}."
    )


def _licence(facts: CardFacts) -> Iterator[str]:
    yield "## Licence"
    if facts.encoder:
        yield _encoders_licence(facts.encoder)
    elif facts.learnt is not None and not is_plugin(facts.model.settings):
        yield "It holds no pretrained encoder."
    yield "No licence is stated for the model itself. That is up to its makers, and the owners of its images."


def _handing_on(facts: CardFacts) -> Iterator[str]:
    settings = facts.model.settings
    files = ["README.md", "model.json", "weights.safetensors", "history.csv"]
    files += ["encoder/"] * bool(facts.encoder) + ["onnx/"] * isinstance(settings, OnnxSettings)
    sentences = [
        f"Hand on only {in_words(f'`{file}`' for file in files)}. The folder's other files are not needed, "
        "and may hold paths, names or pictures of tissue."
    ]
    public = None, facts.encoder.hub_name if facts.encoder else None
    for setting, advice in NAMING_SETTINGS.items():
        if dict(settings).get(setting) not in public:
            sentences.append(f"**Look at `{setting}` in `model.json` first.** {advice}")
    yield from ("## Handing it on", " ".join(sentences))
    yield f"stainshift {__version__} wrote this card, and updates it with the report until you edit it."


def card_text(facts: CardFacts) -> str:
    sections = _opening, _applying, _learning, _scores, _limits, _licence, _handing_on
    return "\n\n".join([_metadata(facts), *(part for section in sections for part in section(facts))]) + "\n"
