"""A manuscript that takes in a report's LaTeX tables and references."""

import re
import shutil
import subprocess

from lab import skip_outside_ci


def compile_manuscript(tables, folder):
    if not shutil.which("pdflatex"):
        skip_outside_ci("this test needs pdflatex")
    shutil.copytree(tables, folder, dirs_exist_ok=True)
    names = [path.stem for path in tables.glob("*.tex")]
    body = [rf"Table \ref{{tab:{name}}} \input{{{name}}} \clearpage" for name in names]
    ending = r"\nocite{*} \bibliographystyle{plain} \bibliography{references} \end{document}"
    (folder / "paper.tex").write_text(
        "\n".join([r"\documentclass{article}", r"\begin{document}", *body, ending])
    )
    latex = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    assert names and "undefined" not in done.stdout
    in_tables = done.stdout.partition("paper.bbl")[0]
    assert not [width for width in re.findall(r"Overfull .hbox \((\d+)", in_tables) if int(width) > 4]
    assert "Float too large" not in in_tables
    assert "Sustainable data analysis with Snakemake" in " ".join((folder / "paper.bbl").read_text().split())
