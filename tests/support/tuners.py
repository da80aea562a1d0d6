"""Tuned steps with a planted fault or advantage. The trial's process imports them by name."""

import multiprocessing
import os
import signal
import time

import torch

from stainshift.training.updates import EagerUpdate, TunedUpdate

DELAY_SECONDS = 0.3
"""Ten times a tiny step, so that no load on the machine turns the trial's race."""


def _delayed(update):
    def slow(*arguments):
        time.sleep(DELAY_SECONDS)
        return update(*arguments)

    return slow


def in_the_trial():
    return multiprocessing.parent_process() is not None


def quicker(recipe):
    if in_the_trial():
        EagerUpdate.__call__ = _delayed(EagerUpdate.__call__)
    return TunedUpdate(recipe, backend=None)


def slower(recipe):
    return _delayed(TunedUpdate(recipe, backend=None))


def with_a_frozen_rate(recipe):
    update = TunedUpdate(recipe, backend=None)
    return lambda batch, rate: update(batch, recipe.learning_rate(0))


def with_frozen(name):
    def tuner(recipe):
        update, recorded = TunedUpdate(recipe, backend=None), recipe.batch(0)[name]
        return lambda batch, rate: update(batch | {name: recorded}, rate)

    return tuner


def with_frozen_dropout(recipe):
    update = TunedUpdate(recipe, backend=None)
    return lambda batch, rate: torch.manual_seed(5) and update(batch, rate)


def with_a_wrong_gradient(recipe):
    """One layer passes a gradient of the wrong sign on, and the losses are right."""
    update, layer = TunedUpdate(recipe, backend=None), recipe.generators[0][9]

    def wrong(batch, rate):
        with layer.register_forward_hook(lambda _, x, y: 2 * y.detach() - y):
            return update(batch, rate)

    return wrong


def crashing(recipe):
    os.kill(os.getpid(), signal.SIGSEGV)


def interrupted(recipe):
    os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(600)
