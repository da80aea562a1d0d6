"""Libraries find their telemetry switched off as they start. A mock stands in for onnxruntime."""

import os
import subprocess
import sys

MOCK = """
import os
print("started with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("events disabled")
"""


def printed(script, folder):
    (folder / "onnxruntime.py").write_text(MOCK)
    environment = {
        name: value for name, value in os.environ.items() if "TELEMETRY" not in name and "TRACK" not in name
    }
    command = sys.executable, "-c", script
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_onnxruntime_and_the_hubs_client_start_without_telemetry(tmp_path):
    script = "import stainshift.networks.onnx, huggingface_hub.constants as hub; print(hub.HF_HUB_DISABLE_TELEMETRY)"
    assert printed(script, tmp_path) == "started with 1\nevents disabled\nTrue\n"


def test_an_onnxruntime_that_a_notebook_has_started_is_silenced(tmp_path):
    script = "import onnxruntime, stainshift.networks.onnx"
    assert printed(script, tmp_path) == "started with None\nevents disabled\n"
