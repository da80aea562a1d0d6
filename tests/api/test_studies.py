"""Checking and running a study from Python."""

import io
import os
import signal
from contextlib import redirect_stdout

import pytest

import stainshift
from lab import UNET, change, command
from stainshift.launch import controller


@pytest.mark.study
def test_a_check_prints_the_plan_and_its_cost(lab, capsys):
    stainshift.check_study(lab.write(methods=[], pixelcnn={"stains": []}).file)
    printed = capsys.readouterr().out
    assert "The plan has 2 models" in printed and "Still to do" in printed


@pytest.mark.parametrize("call", ["check_study", "run_study"])
def test_a_faulty_study_raises_the_problems_that_the_command_lists(call, lab):
    change(lab, "train1-PAS", annotation="absent.geojson")
    change(lab, "val1-IHC", image="absent.tif")
    with pytest.raises(stainshift.Problem) as raised:
        getattr(stainshift, call)(lab.file)
    assert len(raised.value.messages) == 2
    assert raised.value.listing() in command("check", lab.file, status=2).stderr


@pytest.mark.parametrize("name", ["", "samples.tsv", "absent.yaml"])
def test_what_is_no_study_file_does_not_start_the_demo(name, tmp_path):
    with pytest.raises(stainshift.Problem, match="is not a study file|absent.yaml is missing"):
        stainshift.run_study(tmp_path / name)


def test_a_run_shows_plain_progress_and_leaves_this_process_as_it_was(finished, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # As in a notebook's kernel.
    card, edited = (finished.model(name) / "README.md" for name in (UNET, "unet-IHC-seed1"))
    written, before = card.read_text(), (dict(os.environ), signal.getsignal(signal.SIGINT))
    card.unlink()
    edited.write_text("mine")
    stainshift.run_study(finished.file, "--cores", 1)
    assert "Nothing to be done" in capsys.readouterr().out  # No card makes anything stale.

    (finished.folder / "results/report.html").unlink()
    stainshift.run_study(finished.file, "--cores", 1)
    printed = capsys.readouterr().out
    assert "0 of 1 job done" in printed and "The report is" in printed and "\x1b" not in printed
    assert (card.read_text(), edited.read_text()) == (written, "mine")
    assert (dict(os.environ), signal.getsignal(signal.SIGINT)) == before


@pytest.mark.study
def test_a_run_that_fails_raises_a_problem_with_the_cause(lab):
    with pytest.raises(stainshift.Problem, match="(?s)ended with status 1.*No rule to produce absent.csv"):
        stainshift.run_study(lab.file, "absent.csv")


class Interrupting(io.StringIO):
    """An output whose reader interrupts the caller once, as soon as jobs run."""

    def write(self, text):
        is_first = "jobs done" in text and "jobs done" not in self.getvalue()
        super().write(text)
        if is_first:
            raise KeyboardInterrupt


@pytest.mark.study
def test_an_interrupt_stops_the_study_before_it_reaches_the_caller(lab, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with redirect_stdout(Interrupting()) as printed, pytest.raises(KeyboardInterrupt):
        stainshift.run_study(lab.file, "--cores", 1)
    assert "Stopped. Finished jobs are kept" in printed.getvalue()
    assert not controller.is_running(lab.folder)
