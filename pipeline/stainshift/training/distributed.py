"""The processes that share one training, each with a GPU. Every function also works in a lone process."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, distributed

from stainshift.training.graphs import outside_graph


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def own_share(items: Sequence[int]) -> Sequence[int]:
    return items[rank() :: size()]


def total(values: Tensor) -> Tensor:
    """The sum over all processes. Each of them must call this at the same point."""
    if size() > 1:
        values = values.clone()
        distributed.all_reduce(values)
    return values


def copy_from_leader(weights: Iterable[Tensor]) -> None:
    if size() > 1:
        for weight in weights:
            distributed.broadcast(weight.detach(), 0)


def average_gradients(weights: Iterable[Tensor]) -> None:
    """Average the gradients over all processes, in one message."""
    if size() > 1:
        gradients = [weight.grad.view(-1) for weight in weights if weight.grad is not None]
        joined = torch.cat(gradients) / size()
        outside_graph(lambda: distributed.all_reduce(joined))
        torch._foreach_copy_(gradients, joined.split([len(gradient) for gradient in gradients]))


def anyone(*flags: bool, device: torch.device) -> list[bool]:
    """Whether each flag is set in any process, so that all of them save or stop at the same step."""
    if size() == 1:
        return list(flags)
    return total(torch.tensor(flags, dtype=torch.int32, device=device)).bool().tolist()
