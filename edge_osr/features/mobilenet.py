"""MobileNetV3-Large (Howard et al. 2019) as an ONNX graph, from timm's weights."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from onnx import TensorProto

from edge_osr.features.graph import Graph, Weights

REPOSITORY = "timm/mobilenetv3_large_100.ra_in1k"
SIZE = 224
STAGE_STRIDES = (1, 2, 2, 2, 1, 2)
FIRST_HARD_SWISH_STAGE = 3
_BATCH_NORM_EPSILON = 1e-5
MIDDLE_SIZE = 2 * (40 + 80 + 112 + 160)
LAYOUT_STAGE, LAYOUT_CELL, LAYOUT_STEP, LAYOUT_SIZE = 4, 6, 4, 3 * 3 * 112
"""That stage's 14 x 14 map is averaged into 3 x 3 overlapping cells."""
LAST_SIZE = 1280
CELL_CHANNELS = 24 + 40


class Network:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.graph = Graph(np.uint8, [SIZE, SIZE, 3])
        self.block_ends: list[str] = []

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution with its batch norm folded in."""
        kernel = self.weights[f"{name}.weight"]
        gain = self.weights[f"{norm}.weight"] / np.sqrt(
            self.weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON
        )
        bias = self.weights[f"{norm}.bias"] - gain * self.weights[f"{norm}.running_mean"]
        return self.graph.op(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            bias,
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if kernel.shape[1] == 1 else 1,
        )

    def pointwise(self, x: str, name: str) -> str:
        return self.graph.op("Conv", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def block(self, x: str, name: str, stride: int, activation: str) -> str:
        op = self.graph.op
        y = op(activation, self.conv(x, f"{name}.conv_pw", f"{name}.bn1"))
        y = op(activation, self.conv(y, f"{name}.conv_dw", f"{name}.bn2", stride))
        if f"{name}.se.conv_reduce.weight" in self.weights:
            squeezed = op("Relu", self.pointwise(op("GlobalAveragePool", y), f"{name}.se.conv_reduce"))
            y = op(
                "Mul", y, op("HardSigmoid", self.pointwise(squeezed, f"{name}.se.conv_expand"), alpha=1 / 6)
            )
        return self.conv(y, f"{name}.conv_pwl", f"{name}.bn3")

    def stages(self, pixels: str) -> Iterator[str]:
        """The outputs of stages 1 to 6, each written only when asked for."""
        op = self.graph.op
        x = op("HardSwish", self.conv(pixels, "conv_stem", "bn1", stride=2))
        y = op("Relu", self.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
        x = op("Add", x, self.conv(y, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
        for stage in range(1, len(STAGE_STRIDES)):
            activation = "HardSwish" if stage >= FIRST_HARD_SWISH_STAGE else "Relu"
            x = self.block(x, f"blocks.{stage}.0", STAGE_STRIDES[stage], activation)
            self.block_ends.append(x)
            index = 1
            while f"blocks.{stage}.{index}.conv_pw.weight" in self.weights:
                x = op("Add", x, self.block(x, f"blocks.{stage}.{index}", 1, activation))
                self.block_ends.append(x)
                index += 1
            yield x
        yield op("HardSwish", self.conv(x, "blocks.6.0.conv", "blocks.6.0.bn1"))


def mobilenet_graph(weights: Weights) -> bytes:
    """Gives the middle stages' mean and spread (texture), a coarse map of one (layout), and the head (content)."""
    network = Network(weights)
    graph, op = network.graph, network.graph.op
    _, *middle, last = stages = list(network.stages(graph.imagenet_pixels()))
    moments = [moment for stage in middle for moment in graph.mean_and_spread(stage, 2, 3)]
    cells = op(
        "AveragePool", stages[LAYOUT_STAGE - 1], kernel_shape=[LAYOUT_CELL] * 2, strides=[LAYOUT_STEP] * 2
    )
    # The middle stages would otherwise drown the last in a plain Euclidean distance.
    early = [op("Mul", graph.unit_length(part), 0.1) for part in (*moments, op("Flatten", cells))]
    head = op("HardSwish", network.pointwise(op("GlobalAveragePool", last), "conv_head"))
    return graph.finish(*early, graph.unit_length(op("Flatten", head)))


def mobilenet_cell_graph(weights: Weights) -> bytes:
    """Gives a square grid of overlapping cells, flattened from (rows, columns, CELL_CHANNELS)."""
    network = Network(weights)
    graph, op = network.graph, network.graph.op
    planes = op("Cast", op("Transpose", graph.input, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    # Dividing by the mean brightness cancels exposure. The 8 keeps a black picture's noise small.
    gain = op("Div", 2.0, op("Add", graph.mean(planes, 1, 2, 3, keep=True), 8.0))
    fine, coarse = islice(network.stages(op("Sub", op("Mul", planes, gain), 2.0)), 2)
    cells = op(
        "Concat",
        op("AveragePool", fine, kernel_shape=[4, 4], strides=[2, 2]),
        op("AveragePool", coarse, kernel_shape=[2, 2]),
        axis=1,
    )
    return graph.finish(op("Flatten", op("Transpose", cells, perm=[0, 2, 3, 1])))
