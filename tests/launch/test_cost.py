"""What a model and a study are estimated to cost."""

import numpy as np
import pytest
import safetensors.torch

from lab import CPU
from stainshift.config.cluster import Cluster
from stainshift.config.models import UNetSettings
from stainshift.launch.cost.estimate import Estimator
from stainshift.launch.cost.rates import model_cost
from stainshift.plan.jobs import PatchesJob, TranslateJob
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
