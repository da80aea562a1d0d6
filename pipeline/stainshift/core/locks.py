"""Locks on files, of the kind that NFS, GPFS and Lustre share among their nodes.

They are `fcntl` locks that belong to an open file. The system frees one when its file is closed, also in a
killed job. `flock` would not do: GPFS keeps it to each node.
"""

import errno
import fcntl
import struct
from pathlib import Path
from typing import BinaryIO

from stainshift.core.errors import Problem

FLOCK_STRUCT = struct.Struct("hhqqi4x")
"""The kind of lock, then zeros, which mean the whole file."""
UNSUPPORTED = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP


def _control(file: BinaryIO, command: int, kind: int) -> int:
    try:
        answer = fcntl.fcntl(file, command, FLOCK_STRUCT.pack(kind, 0, 0, 0, 0))
    except OSError as error:
        if error.errno in UNSUPPORTED:
            raise Problem(
                f"The file system of {file.name} has no locks ({error.strerror}). Move the study to one that "
                "has, or ask for them to be turned on. On Lustre, that is the mount option `flock`."
            ) from None
        raise
    return FLOCK_STRUCT.unpack(answer)[0]


def lock(path: Path, *, wait: bool, shared: bool = False) -> BinaryIO:
    """The open file, which holds the lock until it is closed. Without `wait`, may raise `BlockingIOError`."""
    file = path.open("a+b")  # A shared lock needs a file that is open for reading, and the other for writing.
    try:
        command = fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK
        _control(file, command, fcntl.F_RDLCK if shared else fcntl.F_WRLCK)
    except BaseException:
        file.close()
        raise
    return file


def is_locked(path: Path) -> bool:
    """Whether anyone holds the lock. Asking takes no lock, so it is in nobody's way."""
    try:
        with path.open("rb") as file:
            return _control(file, fcntl.F_OFD_GETLK, fcntl.F_WRLCK) != fcntl.F_UNLCK
    except FileNotFoundError:
        return False
