"""`python -m stainshift` is the `stainshift` command."""

from stainshift.cli import app

app(prog_name="stainshift")
