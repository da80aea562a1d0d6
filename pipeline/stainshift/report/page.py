"""The report: one page that holds its tables and figures and works offline."""

import base64
from pathlib import Path

import jinja2

from stainshift.config.adaptation import CONTROL_RECIPE
from stainshift.core.csv_files import read_csv
from stainshift.core.files import write_text
from stainshift.report.figures.all_figures import PREVIEWS
from stainshift.report.methods_text import methods_paragraph
from stainshift.report.provenance import settings_as_recorded
from stainshift.report.ranking import rankings, track_record
from stainshift.report.recommendation import recommendations
from stainshift.report.results import Results
from stainshift.report.slider import data_uri, slider_data
from stainshift.report.tables.all_tables import build_tables
from stainshift.report.thumbnails import thumbnails
from stainshift.scoring.f1 import FINAL


def write_page(results: Results) -> list[Path]:
    folder, here = results.files.figures, Path(__file__)
    figures = [
        {**row, "webp": base64.b64encode((folder / PREVIEWS / f"{row['name']}.webp").read_bytes()).decode()}
        for row in read_csv(folder / "index.csv").to_dict("records")
    ]
    shown = [(results.samples[small.sample], data_uri(small.picture)) for small in thumbnails(results)]
    tables, checks = build_tables(results), results.checks[results.checks["epoch"] == FINAL]
    ranked, adapted = rankings(results), results.models.query("kind == 'adapted' and seed == 1")
    snapshots = results.checks[results.checks["epoch"] != FINAL]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(here.with_suffix(".html").read_text("utf-8")).render(
        results=results,
        tables=tables,
        figures=figures,
        answers=[
            row for table in tables if table.name == "answer" for row in table.values.to_dict("records")
        ],
        recommendations=recommendations(results),
        rankings=ranked,
        track_record=track_record(ranked),
        adapted_unets=adapted.loc[adapted["method"] != CONTROL_RECIPE.label, "model"].tolist(),
        checked=len(checks),
        failures=checks.loc[checks["flags"] != "", "flags"].value_counts().to_dict(),
        snapshots=(snapshots["flags"] != "").tolist(),
        slider=slider_data(results),
        slider_script=here.with_name("slider.js").read_text("utf-8"),
        methods=methods_paragraph(results),
        thumbnails=sorted(shown, key=lambda pair: (not pair[0].notes, pair[0].stain, pair[0].sample)),
        settings=settings_as_recorded(results.files.provenance),
    )
    write_text(results.files.report, page)
    return [results.files.report]
