"""The report: one page that holds its tables and figures and works offline."""

import base64
import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from stainshift.config.model_recipes import CONTROL_RECIPE
from stainshift.core.csv_files import read_csv
from stainshift.core.files import write_text
from stainshift.core.object_marks import FALSE, FOUND, MISSED
from stainshift.report.answer import Answer
from stainshift.report.answers import answers, objects_found
from stainshift.report.cohort import SPLIT_NAMES
from stainshift.report.failures import Failure, failures, notes
from stainshift.report.figures.all_figures import PREVIEWS
from stainshift.report.like_notes import image_notes, study_notes
from stainshift.report.marks import NUMBERED_MARK, ONE_SEED, failure_mark
from stainshift.report.methods_text import methods_text
from stainshift.report.provenance import settings_as_recorded
from stainshift.report.ranking import rankings, track_record
from stainshift.report.references import Bibliography
from stainshift.report.results import Results
from stainshift.report.slide_pictures import COLOURS, SlidePictures
from stainshift.report.slider import slider_data
from stainshift.report.tables.all_tables import build_tables
from stainshift.scoring.ranking import SCORES

LONG_WORD = re.compile(r"[^\s-]{15}")


def _environment(failed: list[Failure]) -> jinja2.Environment:
    links = {
        failure_mark(failure.number): Markup('<a class="mark" href="#failure-{}" title="{}">{}</a>').format(
            failure.number, " ".join(failure.findings), failure_mark(failure.number)
        )
        for failure in failed
    }

    def linked(text: str) -> Markup:
        """Escaped, with each failure's mark as a link."""
        return Markup(NUMBERED_MARK.sub(lambda mark: links.get(mark[0], mark[0]), str(escape(text))))

    def cell(text: str) -> Markup:
        """An interval stays on one line, and a long name may break anywhere."""
        shown = linked(re.sub(r"(?<=\d[,;]) (?=[-+\d])", "\N{NO-BREAK SPACE}", text))
        shown = shown.replace(ONE_SEED, "\N{WORD JOINER}" + ONE_SEED)
        return Markup('<span class="long">{}</span>').format(shown) if LONG_WORD.search(text) else shown

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"linked": linked, "cell": cell, "mark": failure_mark}
    return environment


def _card(results: Results, pictures: SlidePictures, answer: Answer, number: int) -> dict[str, Any]:
    """Return an answer with what the page shows of it. Each slide's picture has an anchor."""
    slides = [(slide, shown) for slide in answer.slides if (shown := pictures.of(slide))]
    return {
        "answer": answer,
        "objects": objects_found(results, answer),
        "example": pictures.example(answer),
        "slides": slides,
        "anchors": {slide.sample: f"slide-{number}-{place}" for place, (slide, _) in enumerate(slides, 1)},
        "has_objects": any(map(pictures.has_objects, answer.slides)),
    }


def write_page(results: Results) -> None:
    folder, here = results.files.figures, Path(__file__)
    figures = [
        {**row, "webp": base64.b64encode((folder / PREVIEWS / f"{row['name']}.webp").read_bytes()).decode()}
        | {"has_values": (folder / f"{row['name']}.csv").exists()}
        for row in read_csv(folder / "index.csv").to_dict("records")
    ]
    pictures, samples = SlidePictures(results), results.cohort.samples
    as_read = [(samples[name], shown) for name, shown in pictures.as_read.items()]
    ranked, adapted = rankings(results), results.models.of_kind("adapted").query("seed == 1")
    failed, bibliography = failures(results), Bibliography()
    methods = methods_text(results, bibliography)
    template = _environment(failed).from_string(here.with_suffix(".html").read_text("utf-8"))
    page = template.render(
        style=here.with_suffix(".css").read_text("utf-8"),
        script=here.with_suffix(".js").read_text("utf-8"),
        results=results,
        tables=build_tables(results),
        figures=figures,
        cards=[_card(results, pictures, answer, n) for n, answer in enumerate(answers(results), 1)],
        split_names=SPLIT_NAMES,
        colours={"found": COLOURS[FOUND], "missed": COLOURS[MISSED], "false": COLOURS[FALSE]},
        beside=pictures.beside,
        study_notes=study_notes(results.provenance.notes, [*results.design.stains, *results.titles]),
        image_notes=image_notes(samples.values()),
        scores=SCORES,
        rankings=ranked,
        track_record=track_record(ranked),
        adapted_unets=adapted.loc[adapted["method"] != CONTROL_RECIPE.label, "model"].tolist(),
        finished_failed=(results.checks.finished["flags"] != "").tolist(),
        snapshots_failed=(results.checks.rows.drop(results.checks.finished.index)["flags"] != "").tolist(),
        failures=failed,
        check_notes=notes(results),
        slider=slider_data(results),
        slider_script=here.with_name("slider.js").read_text("utf-8"),
        methods=methods,
        references=bibliography.entries,
        thumbnails=sorted(as_read, key=lambda entry: (not entry[0].notes, entry[0].stain, entry[0].sample)),
        settings=settings_as_recorded(results.files.provenance),
    )
    write_text(results.files.report, page)
