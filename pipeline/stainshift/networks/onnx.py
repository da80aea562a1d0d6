"""Running an exported network. It needs no torch, and runs none of its author's code."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from stainshift.config.outside import OnnxSegmenterSettings, OnnxSettings
from stainshift.core.errors import Problem

Floats = NDArray[np.float32]
ERRORS_ONLY_RAISED = 4
"""onnxruntime's level of logging at which it does not print them too."""

# A notebook may have started onnxruntime before the package could set ORT_DISABLE_TELEMETRY.
onnxruntime.disable_telemetry_events()


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from _tensors(part)


def weights_files(path: Path) -> tuple[str, ...]:
    """The files of external weights that a network names, relative to its folder."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own, which is no dependency of ours.
        raise Problem(f"{path.name} is not an ONNX file ({error}). Export the network again.") from None
    names = {e.value for tensor in _tensors(model) for e in tensor.external_data if e.key == "location"}
    for name in names:
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            raise Problem(f"{path.name} names weights outside its folder, at {name}. Export it again.")
    return tuple(sorted(names))


class OnnxNetwork:
    def __init__(
        self, path: Path, settings: OnnxSettings, *, threads: int = 1, gpu: int | None = None
    ) -> None:
        self.name, self.settings = path.name, settings
        self.mean, self.std = (
            np.array(v, np.float32).reshape(-1, 1, 1) for v in (settings.mean, settings.std)
        )
        self.order = [2, 1, 0] if settings.channel_order == "bgr" else [0, 1, 2]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, ERRORS_ONLY_RAISED
        providers: list[Any] = ["CPUExecutionProvider"]
        if gpu is not None and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": gpu, "use_tf32": 0}))
        try:
            self.session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as error:  # Its errors have no common class.
            raise Problem(f"{self.name} cannot be loaded: {' '.join(str(error).split())}") from None
        self.input = self._the_input()

    def _the_input(self) -> Any:
        inputs, side_px = self.session.get_inputs(), self.settings.patch_px
        if len(inputs) != 1:
            raise Problem(f"{self.name} has {len(inputs)} inputs. Export it with one, for the images.")
        shape, wanted = inputs[0].shape, (3, side_px, side_px)
        fits = len(shape) == 4 and all(
            not isinstance(size, int) or size == own for size, own in zip(shape[1:], wanted, strict=True)
        )
        if not fits or inputs[0].type != "tensor(float)":
            sizes = ", ".join(str(size) if isinstance(size, int) else "any" for size in shape)
            raise Problem(
                f"{self.name} takes a {inputs[0].type} of shape ({sizes}), and would be given float32 of "
                f"shape (N, 3, {side_px}, {side_px}). Correct patch_px, or export it again."
            )
        return inputs[0]

    def _run(self, images: Floats) -> Floats:
        try:
            output = self.session.run(None, {self.input.name: images})[0]
        except Exception as error:
            raise Problem(
                f"{self.name} fails on an input of shape {images.shape}: {' '.join(str(error).split())}"
            ) from None
        if not isinstance(output, np.ndarray) or output.dtype.kind != "f":
            raise Problem(f"The first output of {self.name} holds no floats. Export it without any argmax.")
        if not np.isfinite(output).all():
            raise Problem(f"The output of {self.name} is not finite. Check its mean and std.")
        return output.astype(np.float32)

    def __call__(self, rgb: Floats) -> Floats:
        """(N, 3, S, S) in [0, 1] to its first output."""
        images = np.ascontiguousarray(((rgb - self.mean) / self.std)[:, self.order], np.float32)
        # An export may claim any batch size and hold a fixed one inside, so one of no fixed size gets 1.
        size = self.input.shape[0] if isinstance(self.input.shape[0], int) else 1
        padded = np.resize(images, (-(-len(images) // size) * size, *images.shape[1:]))
        return np.concatenate([self._run(batch) for batch in np.split(padded, len(padded) // size)])[
            : len(rgb)
        ]

    def as_rgb(self, output: Floats) -> Floats:
        """A translator's output, which is scaled as its input was, in [0, 1]."""
        return output[:, self.order] * self.std + self.mean


def class_logits(output: Floats, settings: OnnxSegmenterSettings) -> Floats:
    """A segmenter's (N, C, h, w) as the logits of the background, and then of each of the study's classes."""
    if output.shape[1] == 1:
        return np.concatenate([np.zeros_like(output), output], axis=1)
    channels = list(settings.object_channels or range(1, settings.outputs))
    background = np.delete(output, channels, axis=1).max(axis=1, keepdims=True)
    objects = output[:, channels] if settings.class_names else output[:, channels].max(axis=1, keepdims=True)
    return np.concatenate([background, objects], axis=1)
