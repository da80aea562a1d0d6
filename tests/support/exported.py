"""Networks in the ONNX format: tiny ones with known answers, and our own, exported."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper


def pointwise(path, weights, bias, *, side="any", stride=1, then=None, external=False):
    """A 1 × 1 convolution. `then` names a last operator, such as `Sigmoid`."""
    arrays = {"w": np.array(weights, np.float32)[..., None, None], "b": np.array(bias, np.float32)}
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["z"], strides=[stride] * 2),
        helper.make_node(then or "Identity", ["z"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "pointwise",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    data = path.with_suffix(".data")
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location=data.name, size_threshold=0)
    return path


def dark_is_object(path, **options):
    """Its one logit is above zero where the red channel is below 0.75."""
    return pointwise(path, [[-40, 0, 0]], [30], **options)


def export(network, path, side_px):
    torch.onnx.export(network.eval(), (torch.rand(1, 3, side_px, side_px),), path, verbose=False)
    return path
