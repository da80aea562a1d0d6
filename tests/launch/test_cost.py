"""What a model and a study are estimated to cost."""

import numpy as np
import pytest
import safetensors.torch

from lab import CPU
from stainshift.config.cluster import Cluster
from stainshift.config.models import UNetSettings
from stainshift.config.study_file import resolve_study
from stainshift.launch.check import check
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.cost.machine import Machine
from stainshift.launch.cost.rates import model_cost
from stainshift.launch.design.budget import with_usual_encoder
from stainshift.plan.jobs import PatchesJob, ScoreJob, TrainJob, TranslateJob
from stainshift.plan.planner import make_plan
from stainshift.training.session import train
from trainings import SETTINGS, session_for


@pytest.mark.parametrize("kind", SETTINGS)
def test_each_recipes_cost_and_size_are_counted(kind, tmp_path):
    session = session_for(kind, tmp_path, epochs=1)
    train(session)
    cost = model_cost(session.model.settings, len(np.load(session.train[0][0])), CPU, 1e9)
    assert cost.training_seconds > cost.seconds_per_px > 0
    stored = safetensors.torch.load_file(session.stored.weights)
    statistics = ("mean", "deviation", "running_var", "num_batches_tracked")
    assert cost.weights_bytes == sum(v.nbytes for name, v in stored.items() if not name.endswith(statistics))


def test_the_papers_unet_is_counted_as_by_hand():
    px = 20
    settings = UNetSettings(levels=2, patch_px=px, width=4, epochs=3, steps_per_epoch=5)
    operations = 0
    for inputs, outputs, taps, side in [
        (3, 4, 9, 18),
        (4, 4, 9, 16),
        (4, 8, 9, 6),
        (8, 8, 9, 4),
        (8, 4, 1, 8),
        (8, 4, 9, 6),
        (4, 4, 9, 4),
        (4, 2, 1, 4),
    ]:
        operations += 2 * inputs * outputs * taps * side**2
    assert model_cost(settings, 1, CPU, 1).seconds_per_px == operations / px**2


def test_the_estimate_knows_the_size_of_the_patches_and_leaves_out_what_is_done(first_run, lab):
    plan = first_run.plan()
    estimator = Estimator(plan, Cluster(tflops=1))
    cut, translated = plan.all_of(PatchesJob), plan.all_of(TranslateJob)
    assert cut
    assert translated
    for job in (*cut, *translated):
        assert estimator.disk_bytes(job) == np.load(first_run.folder / job.output).nbytes
    assert not estimator.stages(first_run.folder)
    assert estimator.stages(lab.folder)["Total"].jobs == len(plan.jobs)


def segmenters_plan(lab, **entry):
    """Return the plan of one segmenter at the sizes of preset `cpu`, with the usual encoder's facts."""
    alone = {"methods": [], "unet": {"stains": []}, "pixelcnn": {"stains": []}, "targets": []}
    keys = {"samples": "samples.tsv", "source": "PAS", "mpp": 3, "preset": "cpu"} | alone
    study = resolve_study(keys | {"segmenters": [{"name": "dino"} | entry]}, "study.yaml")
    return make_plan(with_usual_encoder(study), check(lab.file).samples, {})


@pytest.mark.parametrize(("base", "passes"), [("tuned", 3), ("pretrained", 1)])
def test_scoring_takes_a_pass_for_each_seed_unless_they_share_their_encoder(base, passes, lab):
    seconds = []
    for seeds in (1, 3):
        plan = segmenters_plan(lab, base=base, seeds=seeds)
        seconds.append(sum(map(Estimator(plan, Cluster(tflops=1e-5)).seconds, plan.all_of(ScoreJob))))
    assert seconds[1] / seconds[0] == pytest.approx(passes, rel=0.01)


@pytest.mark.parametrize(
    ("machine", "turns"), [(Machine(1), 3), (Machine(2), 2), (Machine(8), 1), (Machine(8, 1), 3)]
)
def test_three_trainings_take_as_many_turns_as_the_machine_needs(machine, turns, lab):
    seconds = machine.wall_seconds(segmenters_plan(lab), lambda job: 1000 * isinstance(job, TrainJob))
    assert seconds // 1000 == turns
