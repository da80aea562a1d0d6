"""Networks in the ONNX format: tiny ones with known answers, and our own, exported."""

import re

import numpy as np
import onnx
import onnx.parser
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


def written(path, body, *, takes="float[N,3,64,64] x", gives="float[?,?,?,?] y"):
    """A network in ONNX's text syntax. `Constant` nodes are written as `name = 0.5` or `name = [1, 3]`."""
    body = re.sub(r"= (-?[\d.]+)(?=;|$)", lambda found: f"= Constant<value_float={float(found[1])}>()", body)
    body = re.sub(r"= (\[[-\d, ]+\])(?=;|$)", r"= Constant<value_ints=\1>()", body)
    text = (
        f'<ir_version: 9, opset_import: ["": 17]> network ({takes}) => ({gives}) {{{body.replace(";", " ")}}}'
    )
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def export(network, path, side_px):
    torch.onnx.export(network.eval(), (torch.rand(1, 3, side_px, side_px),), path, verbose=False)
    return path
