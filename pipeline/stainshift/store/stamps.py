"""What the results with fixed names were made from. Neither dates nor Snakemake's records are trusted."""

from collections.abc import Iterable
from pathlib import Path

from stainshift.core.files import write_text
from stainshift.core.records import Frozen
from stainshift.core.result_files import RESULTS
from stainshift.plan.result_keys import GATHERING
from stainshift.store.weights_used import StoredWeights, Weights


class Stamp(Frozen):
    key: str = ""
    files: tuple[Path, ...] = ()
    weights: tuple[Weights, ...] = ()


def read(step: str, folder: Path = Path()) -> Stamp:
    path = folder / RESULTS.keys / step
    return Stamp.model_validate_json(path.read_bytes()) if path.is_file() else Stamp()


def clear(step: str) -> None:
    if files := read(step).files:
        write_text(RESULTS.keys / step, Stamp(files=files).model_dump_json())


def stamp(step: str, key: str, written: list[Path], weights: Iterable[Weights]) -> None:
    made = Stamp(key=key, files=tuple(written), weights=tuple(sorted(weights)))
    write_text(RESULTS.keys / step, made.model_dump_json())


def is_current(step: str, store: StoredWeights) -> bool:
    found = read(step, store.folder)
    return (
        found.key == store.plan.results[step].key
        and all((store.folder / path).is_file() for path in found.files)
        and not store.has_replaced(found.weights)
    )


def weights_behind(step: str, store: StoredWeights) -> set[Weights]:
    """The weights that a result is made from.

    A step that gathers reads the outputs of jobs. Any other reads the results of the steps before it.
    """
    results, steps = store.plan.results, list(store.plan.results)
    if step in GATHERING:
        return store.behind(results[step].inputs)
    earlier = (name for name in steps[: steps.index(step)] if name in GATHERING)
    return {weights for name in earlier for weights in read(name).weights}
