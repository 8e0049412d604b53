"""DINOv2-small's view of each patch of a picture, in any proportions."""

from functools import reduce

import numpy as np
from onnx import TensorProto

from edge_osr.features.dinov2 import EPSILON, LAYERS, WIDTH, encoder_layer, patch_planes
from edge_osr.features.extractor import ExtractorSpec
from edge_osr.features.graph import Graph, Weights

NAME = "dinov2-patches"
_TAPPED_LAYERS = (5, 7, 9, 12)
"""The middle ones see specks and texture, and the last sees cracks."""


class _LeanGraph(Graph):
    """The same sums in less memory, which a thousand patches would otherwise fill."""

    def linear(self, x: str, weights: Weights, name: str) -> str:
        """The weights stay float16, and are widened for each use."""
        op, matrix = self.op, weights[f"{name}.weight"].T.astype(np.float16)
        # Their shape is taken from x, or ONNX Runtime would widen them all at once, ahead of time.
        shape = op("Concat", op("Shape", x, start=-1), [-1], axis=0)
        widened = op("Cast", op("Reshape", matrix.ravel(), shape), to=TensorProto.FLOAT)
        return op("Add", op("MatMul", x, widened), weights[f"{name}.bias"])

    def attention(self, query: str, key: str, value: str, heads: int, width: int) -> str:
        """One head after another."""
        op, size, mixed = self.op, width // heads, []
        query = op("Mul", query, size**-0.5)
        for start in range(0, width, size):
            q, k, v = (op("Slice", each, [start], [start + size], [2]) for each in (query, key, value))
            mixed.append(
                op("MatMul", op("Softmax", op("MatMul", q, op("Transpose", k, perm=[0, 2, 1])), axis=-1), v)
            )
        return op("Concat", *mixed, axis=2)


def patch_extractor(weights: Weights, patches: int) -> tuple[bytes, ExtractorSpec]:
    """For one picture of at most so many patches. It gives a table of WIDTH columns, flattened.

    Row 0 starts with the grid's rows and columns, row 1 is the class token, and the patches follow, then zeros.
    """
    graph = _LeanGraph(np.uint8, ["height", "width", 3])
    op = graph.op
    planes = patch_planes(graph, weights)
    grid = op("Shape", planes, start=2)
    positions = weights["embeddings.position_embeddings"][0]
    side = round(len(positions) ** 0.5)
    trained = positions[1:].T.reshape(1, WIDTH, side, side)
    # ONNX's cubic mode is by default PyTorch's bicubic, which transformers uses here.
    resized = op("Resize", trained, "", "", op("Concat", [1, WIDTH], grid, axis=0), mode="cubic")
    x = op("Transpose", op("Reshape", op("Add", planes, resized), [1, WIDTH, -1]), perm=[0, 2, 1])
    x = op("Concat", positions[:1] + weights["embeddings.cls_token"], x, axis=1)
    tapped = []
    for layer in range(LAYERS):
        x = encoder_layer(graph, x, weights, f"encoder.layer.{layer}")
        if layer + 1 in _TAPPED_LAYERS:
            tapped.append(op("LpNormalization", op("Slice", x, [1], [2**31], [1]), axis=2, p=2))
    mixed = op("Div", reduce(lambda a, b: op("Add", a, b), tapped), float(len(tapped)))
    token = graph.layer_norm(op("Gather", x, 0, axis=1), weights, "layernorm", EPSILON)
    heading = op("Pad", op("Reshape", op("Cast", grid, to=TensorProto.FLOAT), [1, 2]), [0, 0, 0, WIDTH - 2])
    padded = op(
        "Slice", op("Pad", op("Flatten", mixed), [0, 0, 0, patches * WIDTH]), [0], [patches * WIDTH], [1]
    )
    return graph.finish(heading, graph.unit_length(token), padded), ExtractorSpec(NAME, (), frugal=True)
