"""Running an exported network. It needs no torch, and runs none of its author's code."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from stainshift.config.outside import OnnxSettings
from stainshift.core.errors import Problem

Floats = NDArray[np.float32]
INPUT_TYPES: dict[str, type[np.number]] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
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


def _sizes(shape: list[Any]) -> str:
    return f"({', '.join(str(size) if isinstance(size, int) else 'any' for size in shape)})"


class OnnxNetwork:
    """A network that takes and gives arrays with their channels first, whatever its layout and types."""

    def __init__(
        self, path: Path, settings: OnnxSettings, *, threads: int = 1, gpu: int | None = None
    ) -> None:
        self.name, self.settings = path.name, settings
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
        self.output_names: list[str] = [output.name for output in self.session.get_outputs()]
        self.input = self._the_input()
        self.input_type = INPUT_TYPES[self.input.type]
        self.mean, self.std = (np.array(v, np.float32).reshape(-1, 1, 1) for v in self._scaling())
        shape = self.input.shape or [None] * 4
        # An export may claim any batch size and hold a fixed one inside, so one of no fixed size gets 1.
        self.batch_size = shape[0] if isinstance(shape[0], int) else 1
        self.channels_last = self._takes_channels_last(shape)

    def _the_input(self) -> Any:
        inputs = self.session.get_inputs()
        if len(inputs) != 1:
            names = ", ".join(f"'{one.name}'" for one in inputs)
            raise Problem(
                f"{self.name} has {len(inputs)} inputs ({names}). Export it with one, for the images, and "
                "with the others as constants."
            )
        if inputs[0].type not in INPUT_TYPES:
            raise Problem(f"{self.name} takes a {inputs[0].type}. Export it with an input of float32.")
        return inputs[0]

    def _scaling(self) -> tuple[Any, Any]:
        """Return the mean and the deviation by which RGB in [0, 1] becomes its input."""
        mean, std = self.settings.mean, self.settings.std
        if self.input_type is not np.uint8:
            return mean, std
        if np.any(mean) or not (np.allclose(std, 1) or np.allclose(std, 1 / 255, rtol=0.01)):
            raise Problem(f"{self.name} takes bytes, which run from 0 to 255. Leave out mean and std.")
        return 0, 1 / 255

    def _takes_channels_last(self, shape: list[Any]) -> bool:
        side_px = self.settings.patch_px
        first, last = (3, side_px, side_px), (side_px, side_px, 3)

        def fits(wanted: tuple[int, ...]) -> bool:
            return len(shape) == 4 and all(
                not isinstance(size, int) or size == given
                for size, given in zip(shape[1:], wanted, strict=True)
            )

        def runs(wanted: tuple[int, ...]) -> bool:
            try:
                self._run(np.zeros((self.batch_size, *wanted), self.input_type), None)
            except Problem:
                return False
            return True

        if fits(first) and fits(last):
            return not runs(first) and runs(last)
        if fits(first) or fits(last):
            return fits(last)
        takes_rgb = len(shape) == 4 and 3 in (shape[1], shape[3])
        raise Problem(
            f"{self.name} takes an input of shape {_sizes(shape)}, and would be given (N, 3, {side_px}, "
            f"{side_px}) or (N, {side_px}, {side_px}, 3). "
            + ("Correct patch_px, or export it again." if takes_rgb else "Export it for batches of RGB.")
        )

    def _run(self, images: NDArray[Any], names: list[str] | None) -> list[Any]:
        try:
            return self.session.run(names, {self.input.name: images})
        except Exception as error:
            raise Problem(
                f"{self.name} fails on an input of shape {images.shape}: {' '.join(str(error).split())}"
            ) from None

    def _batches(self, rgb: Floats) -> list[NDArray[Any]]:
        images = ((rgb - self.mean) / self.std)[:, self.order]
        if self.input_type is np.uint8:
            images = images.round().clip(0, 255)
        if self.channels_last:
            images = images.transpose(0, 2, 3, 1)
        count = -(-len(images) // self.batch_size)
        padded = np.resize(images.astype(self.input_type), (count * self.batch_size, *images.shape[1:]))
        return np.split(padded, count)

    def all_outputs(self, rgb: Floats) -> list[Any]:
        """Return each of its outputs for the first batch of these images, as onnxruntime gives them."""
        return self._run(self._batches(rgb)[0], None)

    def as_maps(self, output: Any) -> NDArray[Any] | None:
        """Return a batch's output as (N, C, h, h), or None if it holds no square maps."""
        if not isinstance(output, np.ndarray) or output.dtype.kind not in "fiub":
            return None
        if output.ndim not in (3, 4) or len(output) != self.batch_size:
            return None
        if output.ndim == 3:
            layouts = [output[:, None]]
        else:
            layouts = [output, output.transpose(0, 3, 1, 2)][:: -1 if self.channels_last else 1]
        return next((maps for maps in layouts if maps.shape[2] == maps.shape[3] > 1), None)

    def __call__(self, rgb: Floats, output_number: int) -> Floats:
        """Return one of its outputs as (N, C, h, h), for (N, 3, S, S) RGB in [0, 1]."""
        parts = []
        for batch in self._batches(rgb):
            maps = self.as_maps(self._run(batch, [self.output_names[output_number]])[0])
            assert maps is not None, "Checking a study has tried it."
            if not np.isfinite(maps).all():
                raise Problem(f"The output of {self.name} is not finite. Check its mean and std.")
            parts.append(maps)
        return np.concatenate(parts)[: len(rgb)].astype(np.float32)

    def as_rgb(self, output: Floats, output_range: tuple[float, float] | None) -> Floats:
        """Return a translator's output as RGB in [0, 1]. Without a range, it is scaled as the input was."""
        if output_range is None:
            return output[:, self.order] * self.std + self.mean
        black, white = output_range
        return (output[:, self.order] - black) / (white - black)
