"""What only a GPU can show. `stainshift selftest` covers the papers' sizes."""

import multiprocessing
from contextlib import nullcontext
from functools import partial

import pytest
import safetensors.torch
import torch
from torch import distributed

from stainshift.core.errors import Paused
from stainshift.networks import precision
from stainshift.networks.norms import norm_layer
from stainshift.selftest.sizes import TRAINERS, settings_for
from stainshift.training.devices import choose_device
from stainshift.training.loop import Trainer
from stainshift.training.stand_ins import stand_in_recipe
from stainshift.training.updates import EagerUpdate, SavedState, TunedUpdate, take_step
from trainings import session_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
graph_alone = partial(TunedUpdate, backend=None)


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv(precision.OVERRIDE, "float32")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    return choose_device(gpu_required=True)


def losses(recipe, update, steps):
    return [{name: float(loss) for name, loss in take_step(recipe, update, step).items()} for step in steps]


def test_float32_is_not_tf32(gpu):
    images, kernel = torch.randn(8, 64, 32, 32), torch.randn(64, 64, 3, 3)
    exact = torch.conv2d(images.double(), kernel.double())
    assert (torch.conv2d(images.to(gpu), kernel.to(gpu)).cpu() - exact).norm() < 3e-5 * exact.norm()


@pytest.mark.parametrize("norm", ["instance", "layer", "group8", "layer-per-pixel"])
def test_a_norm_in_bfloat16_has_the_cpus_outputs_and_gradients(norm, gpu):
    x, gradient = torch.randn(2, 2, 64, 33, 31).bfloat16()
    found = []
    for device, dtype in ((gpu, torch.bfloat16), (torch.device("cpu"), torch.float32)):
        layer = norm_layer(norm, 64).to(device)
        image = x.to(device, dtype, memory_format=torch.channels_last).requires_grad_()
        with torch.autocast("cuda", torch.bfloat16):
            y = layer(image)
        assert y.dtype == dtype
        found.append([y, *torch.autograd.grad(y, [image, *layer.parameters()], gradient.to(y))])
    for ours, wanted in zip(*found, strict=True):
        assert (ours.cpu() - wanted).norm() < 0.01 * wanted.norm()


@pytest.mark.parametrize("kind", TRAINERS)
def test_a_graph_takes_the_eager_steps(kind, gpu):
    recipes = [stand_in_recipe(settings_for(kind, "smoke"), gpu) for _ in range(2)]
    found = [
        losses(r, make(r), range(3)) for r, make in zip(recipes, (graph_alone, EagerUpdate), strict=True)
    ]
    torch.testing.assert_close(*found, rtol=5e-3, atol=0)


def test_the_steps_seed_decides_compiled_dropout(gpu):
    recipe = stand_in_recipe(settings_for("pixelcnn", "smoke"), gpu)
    update, start, batch, found = TunedUpdate(recipe), SavedState(recipe), recipe.batch(0), []
    for seed in (1, 2, 1):
        start.restore()
        torch.manual_seed(seed)
        found.append(float(update(batch, 0)["bits_per_dim"]))
    assert found[0] == found[2] != found[1]


def test_a_training_resumes_in_the_other_mode(gpu, tmp_path):
    found = []
    for name, modes in {"whole": [EagerUpdate], "broken": [graph_alone, EagerUpdate, graph_alone]}.items():
        session = session_for("stainnet", tmp_path / name)
        for stretch, mode in enumerate(modes, start=1):
            recipe = stand_in_recipe(session.model.settings, gpu)
            trainer, last = Trainer(recipe, session.model, session.stored, mode), stretch == len(modes)
            with nullcontext() if last else pytest.raises(Paused):
                trainer.run(checkpoint_seconds=60, stop_requested=lambda last=last: not last)
        found.append(safetensors.torch.load_file(session.stored.weights))
    torch.testing.assert_close(*found)


def member(rank, folder):
    """Through gloo, which lets two processes share one GPU."""
    distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.save(trained_pixelcnn(graph_alone), folder / f"{rank}.pt")


def trained_pixelcnn(make):
    settings = settings_for("pixelcnn", "smoke").model_copy(update={"dropout": 0})
    recipe = stand_in_recipe(settings, choose_device(gpu_required=True))
    losses(recipe, make(recipe), range(5))
    return recipe.average.state_dict()


def test_processes_share_their_gradients_between_two_graphs(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    spawn = multiprocessing.get_context("spawn")
    members = [spawn.Process(target=member, args=(rank, tmp_path), daemon=True) for rank in (0, 1)]
    for process in members:
        process.start()
    for process in members:
        process.join(90)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, trained_pixelcnn(EagerUpdate), atol=2e-4, rtol=0)
