"""What a CUDA graph and `torch.compile` ask of each recipe, shown without a GPU."""

import threading
from functools import partial
from typing import get_args

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from lab import CPU
from stainshift.config.models import Norm
from stainshift.networks import precision
from stainshift.segmentation import adapted_training
from stainshift.selftest.sizes import TRAINERS, settings_for
from stainshift.training.overlap import ahead
from stainshift.training.patches import Patches
from stainshift.training.recipe import TrainingData
from stainshift.training.session import train
from stainshift.training.stand_ins import META, stand_in_recipe
from stainshift.training.updates import EagerUpdate, TunedUpdate, take_step
from stainshift.translation.methods import cyclegan
from trainings import STEPS, session_for

uncompiled = partial(TunedUpdate, backend=None)


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setenv(precision.OVERRIDE, "float32")


def tiny(kind, **changes):
    return settings_for(kind, "smoke").model_copy(update=changes)


class Recorder(TorchDispatchMode):
    """Lists each operation with its numbers and shapes, and those that involve the host."""

    def __init__(self, device):
        super().__init__()
        self.device, self.operations, self.on_host = device, [], []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name, inputs = str(operation), (arguments, options or {})
        elsewhere = any(x.device != self.device for x in tree_leaves(inputs) if isinstance(x, torch.Tensor))
        if elsewhere or any(word in name for word in ("_local_scalar_dense", "nonzero", "lift_fresh")):
            self.on_host.append(name)
        if not name.startswith("profiler"):
            self.operations.append((name, str(tree_map_only(torch.Tensor, lambda x: x.shape, inputs))))
        return operation(*arguments, **options or {})


def recorded_updates(recipe):
    """Of an early and a late step. On the meta device, any CPU tensor is the host's. On the CPU, Adam runs,
    and a tensor made from Python's numbers shows."""
    if recipe.device == META:
        for optimiser in recipe.optimisers:
            vars(optimiser)["step"] = lambda: None
    update, recorders = uncompiled(recipe), []
    for step in (0, recipe.steps - 1):
        batch = recipe.batch(step)
        with Recorder(recipe.device) as recorder:
            update(batch, recipe.learning_rate(step))
        del recorder.operations[: len(batch) + 1]  # These fill in the batch and the rate, outside the graph.
        recorders.append(recorder)
    return recorders


@pytest.mark.parametrize("kind", TRAINERS)
def test_an_update_involves_no_host_and_is_the_same_in_every_step(kind):
    for device in (META, CPU):
        early, late = recorded_updates(stand_in_recipe(tiny(kind), device))
        assert early.on_host == late.on_host == []
        assert early.operations == late.operations


@pytest.mark.parametrize(
    ("device", "fault"),
    [
        (CPU, lambda x: float(x.sum())),
        (CPU, lambda x: x * torch.tensor([1.0, 2.0])),
        (META, lambda x: x * torch.ones(2).to(x.device)),
    ],
)
def test_the_recorder_sees_the_host(device, fault):
    x = torch.ones(2, device=device)
    with Recorder(device) as recorder:
        fault(x)
    assert recorder.on_host


def test_the_recorder_sees_a_schedule_that_a_graph_would_freeze():
    class Frozen(cyclegan.CycleGANTraining):
        def draw(self, step):
            self.weights = self.loss_weights(step)
            return super().draw(step)

        def update(self, batch):
            return super().update(batch | {"loss_weights": self.weights})

    settings = tiny("cyclegan")
    early, late = recorded_updates(Frozen(settings, stand_in_recipe(settings, CPU).data, 1, CPU))
    assert early.operations != late.operations


@pytest.mark.parametrize("kind", TRAINERS)
def test_setting_up_trains_nothing_and_steps_from_fixed_tensors_are_the_eager_ones(kind):
    states = []
    for make in (EagerUpdate, uncompiled):
        recipe = stand_in_recipe(tiny(kind), CPU)
        update = make(recipe)
        take_step(recipe, update, recipe.steps - 1)
        states.append(
            [recipe.state_dict(), *(optimiser.state_dict()["state"] for optimiser in recipe.optimisers)]
        )
        options = [optimiser.state_dict()["param_groups"] for optimiser in recipe.optimisers]
        assert {(type(group["lr"]), group["capturable"]) for groups in options for group in groups} == {
            (float, False)
        }
    torch.testing.assert_close(*states)


def compiled_and_eager_losses(settings, backend):
    torch.compiler.reset()
    found = []
    for make in (partial(TunedUpdate, backend=backend), EagerUpdate):
        recipe = stand_in_recipe(settings, CPU)
        update = make(recipe)
        found.append([take_step(recipe, update, step) for step in range(3)])
    return found


CASES = [(kind, {}) for kind in TRAINERS if kind not in ("pixelcnn", "tuned")]  # The latter compiles nothing.
CASES += [("pixelcnn", {"dropout": 0})]
CASES += [
    ("cyclegan", {"norm": n, "width": 8})
    for n in get_args(Norm)
    if n not in ("instance", "group16", "group32")
]


@pytest.mark.study
@pytest.mark.parametrize(("kind", "changes"), CASES, ids=str)
def test_each_network_compiles_without_a_break_and_gives_the_eager_losses(kind, changes):
    """A break would raise, since the parts are compiled with `fullgraph`."""
    counter = CompileCounterWithBackend("aot_eager")
    torch.testing.assert_close(*compiled_and_eager_losses(tiny(kind, **changes), counter), rtol=5e-3, atol=0)
    assert counter.frame_count


@pytest.mark.study
def test_inductor_gives_the_eager_losses(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.testing.assert_close(*compiled_and_eager_losses(tiny("unet"), "inductor"), rtol=1e-3, atol=0)


@pytest.mark.study
@pytest.mark.parametrize(("kind", "compilations"), [("cyclegan", 8), ("pixelcnn", 7)])
def test_repeated_blocks_are_compiled_once(kind, compilations):
    """A CycleGAN has four parts and two batch sizes. PixelCNN++ has its loss, and two kinds of layer at three scales."""
    torch.compiler.reset()
    counter = CompileCounterWithBackend("eager")
    TunedUpdate(stand_in_recipe(tiny(kind, blocks=3), CPU), counter)
    assert counter.frame_count == compilations


def test_patches_are_read_in_the_background_and_random_numbers_are_not(tmp_path, monkeypatch):
    calls = {"read": [], "draw": []}

    def spying(method, seen):
        def spy(recipe, step):
            seen.append((step, threading.current_thread() is threading.main_thread()))
            return method(recipe, step)

        return spy

    for name, seen in calls.items():
        monkeypatch.setattr(
            cyclegan.CycleGANTraining, name, spying(getattr(cyclegan.CycleGANTraining, name), seen)
        )
    train(session_for("cyclegan", tmp_path))
    assert calls == {"read": [(n, False) for n in range(STEPS)], "draw": [(n, True) for n in range(STEPS)]}


@pytest.mark.parametrize("kind", TRAINERS)
def test_reading_draws_no_random_number(kind):
    recipe = stand_in_recipe(tiny(kind), CPU)
    before = torch.get_rng_state()
    recipe.read(1)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_adapted_unet_reads_the_stains_that_its_step_draws_first():
    settings = tiny("adapted", batch_size=6)
    side_px = settings.patch_requests()["train"].patch_px
    stains = [Patches([np.full((6, side_px, side_px, 4), stain, np.uint8)]) for stain in range(3)]
    recipe = adapted_training.AdaptedTraining(settings, TrainingData(stains, None), 1, CPU)
    for step in range(3):
        torch.manual_seed(recipe.seed_of(step))
        assert recipe.read(step)["stored"][:, 0, 0, 0].tolist() == torch.randint(3, (6,)).tolist()


def test_reading_ahead_keeps_the_order_stays_near_and_passes_errors_on():
    asked = []
    results = ahead(lambda n: 1 / (20 - n), (asked.append(n) or n for n in range(100)), threads=3)
    assert [next(results) for _ in range(5)] == [1 / (20 - n) for n in range(5)]
    assert len(asked) == 5 + 2 * 3
    with pytest.raises(ZeroDivisionError):
        list(results)
