"""A manuscript that takes in a report's LaTeX tables and references."""

import shutil
import subprocess

from lab import skip_outside_ci


def compile_manuscript(tables, folder, preamble=r"\usepackage{graphicx}"):
    if not shutil.which("pdflatex"):
        skip_outside_ci("this test needs pdflatex")
    shutil.copytree(tables, folder, dirs_exist_ok=True)
    names = [path.stem for path in tables.glob("*.tex")]
    body = [rf"Table \ref{{tab:{name}}} \input{{{name}}} \clearpage" for name in names]
    ending = r"\nocite{*} \bibliographystyle{plain} \bibliography{references} \end{document}"
    (folder / "paper.tex").write_text(
        "\n".join([r"\documentclass{article}", preamble, r"\begin{document}", *body, ending])
    )
    latex = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    assert names and "undefined" not in done.stdout
    assert "Sustainable data analysis with Snakemake" in " ".join((folder / "paper.bbl").read_text().split())
