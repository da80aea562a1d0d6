"""The report: one page that holds its tables and figures and works offline."""

import base64
import io
import json
from pathlib import Path

import jinja2
from PIL import Image

from stainshift.report.quality import thumbnails
from stainshift.report.results import Results
from stainshift.report.tables import build_tables
from stainshift.study.cohort import cohort_rows
from stainshift.study.files import write_text
from stainshift.study.result_files import FIGURES, REPORT
from stainshift.study.samples import Sample
from stainshift.study.tidy import read_csv


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _jpeg_uri(picture: Image.Image) -> str:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=80)
    return _data_uri(content.getvalue(), "jpeg")


def write_page(results: Results) -> list[Path]:
    folder = results.folder / FIGURES
    figures = [
        {**row, "uri": _data_uri((folder / f"{row['name']}.png").read_bytes(), "png")}
        for row in read_csv(folder / "index.csv").to_dict("records")
    ]
    samples = {sample["sample"]: Sample.model_validate(sample) for sample in results.provenance["samples"]}
    shown = [(samples[thumbnail.sample], _jpeg_uri(thumbnail.picture)) for thumbnail in thumbnails(results)]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        results=results,
        tables={table.name: table for table in build_tables(results)},
        figures=figures,
        cohort=cohort_rows(samples.values()),
        thumbnails=sorted(shown, key=lambda pair: (not pair[0].notes, pair[0].stain, pair[0].sample)),
        image_count=len(samples),
        settings=json.dumps(results.study, indent=2, ensure_ascii=False),
    )
    write_text(results.folder / REPORT, page)
    return [results.folder / REPORT]
