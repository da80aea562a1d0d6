"""Writing patches to a `.npy` file one at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stainshift.core.files import replacing


@contextmanager
def write_stack(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[NDArray[np.uint8]], object]]:
    """Yield a function that appends one uint8 patch of this shape, or a batch of them.

    A memory map would count the whole file against the job's memory, and crash on a full disk.
    """
    with replacing(path) as partial, partial.open("wb") as file:

        def write_header(count: int) -> None:  # NumPy pads it so that the count can grow in place.
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, *shape)}
            np.lib.format.write_array_header_1_0(file, header)

        write_header(0)
        start = file.tell()
        yield lambda patches: file.write(patches.tobytes())
        count = (file.tell() - start) // int(np.prod(shape))
        file.seek(0)
        write_header(count)
