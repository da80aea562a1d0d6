"""Stand-ins for a machine's NVIDIA cards: nvidia-smi, and what torch says of them.

As a program, this is nvidia-smi.
"""

import json
import os
import sys
from pathlib import Path

CARDS = "FAKE_CARDS"
TORCH_WITH_CUDA = """
import json, os, sys, types
if "stainshift.training.gpu_probe" in sys.orig_argv:
    import torch
    cards = json.loads(os.environ["FAKE_CARDS"])
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        cards.sort(key=lambda card: -card["memory.total"])
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        cards = [cards[int(number)] for number in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
    def fail_with(error):
        if error:
            raise RuntimeError(error)
    torch.version.cuda = "13.0"
    torch.cuda.init = lambda: fail_with(cards[0].get("starting"))
    torch.cuda.device_count = lambda: len(cards)
    torch.cuda.get_device_properties = lambda index: types.SimpleNamespace(uuid=cards[index]["uuid"][4:])
    ones = torch.ones
    torch.ones = lambda size, device: fail_with(cards[device.index].get("computing")) or ones(size)
"""


def uuid_of(index):
    return f"GPU-{index:08x}-0000-0000-0000-000000000000"


def card(memory_mb=16000, **fields):
    """`starting` and `computing` are the errors that torch raises. The other fields are nvidia-smi's."""
    usual = {"compute_mode": "Default", "mig.mode.current": "[N/A]", "memory.used": 4}
    return usual | {"memory.total": memory_mb} | fields


def install(folder, monkeypatch, cards, *, torch_has_cuda=False):
    program = folder / "bin" / "nvidia-smi"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{Path(__file__)}" "$@"\n')
    program.chmod(0o755)
    numbered = [fields | {"index": index, "uuid": uuid_of(index)} for index, fields in enumerate(cards)]
    monkeypatch.setenv(CARDS, json.dumps(numbered))
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(folder))
    for variable in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "STAINSHIFT_DEVICE"):
        monkeypatch.setenv(variable, "")  # So that what a test's code sets is undone.
        monkeypatch.delenv(variable)
    if torch_has_cuda:
        (program.parent / "sitecustomize.py").write_text(TORCH_WITH_CUDA)
        monkeypatch.setenv("PYTHONPATH", str(program.parent), prepend=os.pathsep)


if __name__ == "__main__":
    query, _, names = sys.argv[1].partition("=")
    for listed in json.loads(os.environ[CARDS]):
        if query == "--query-gpu":
            print(*(listed[name] for name in names.split(",")), sep=", ")
        elif listed.get("has_process"):
            print(listed["uuid"])
