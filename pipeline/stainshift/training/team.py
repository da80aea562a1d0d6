"""The processes that share one training, each with a GPU. A lone process is a team of one."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def own_share(items: Sequence[int]) -> Sequence[int]:
    return items[rank() :: size()]


def total(values: Tensor) -> Tensor:
    """The sum over the team. Every member must call this at the same point."""
    if size() > 1:
        values = values.clone()
        distributed.all_reduce(values)
    return values


def anyone(*flags: bool, device: torch.device) -> list[bool]:
    """Whether each flag is set in any member, so that all of them save or stop at the same step."""
    if size() == 1:
        return list(flags)
    return total(torch.tensor(flags, dtype=torch.int32, device=device)).bool().tolist()
