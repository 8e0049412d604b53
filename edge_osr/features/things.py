"""The network that describes a thing cut from a fixed camera's picture: MobileNetV3, stored small."""

from itertools import pairwise

import numpy as np
from onnx import ModelProto, TensorProto, helper, load_from_string, numpy_helper, shape_inference, utils

from edge_osr.features.graph import Weights
from edge_osr.features.mobilenet import Network

_SMALL = 1024
_HEAVY_BLOCKS = 4
"""The last ones, which hold over four fifths of the weights. Each is a piece of its own."""
EVERYDAY_NAMES = {
    "a bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "a snake": [*range(52, 69)],
    "a dog": [*range(151, 269)],
    "a wolf or a coyote": [*range(269, 276)],
    "a fox": [*range(277, 281)],
    "a cat": [*range(281, 286)],
    "a wild cat": [*range(286, 294)],
    "a bear": [*range(294, 298)],
    "a rabbit": [330, 331, 332],
    "a squirrel": [335],
    "a horse": [339],
    "a pig": [341, 342, 343],
    "a cow": [345, 346, 347],
    "a sheep or a goat": [348, 349, 350],
    "a badger or a skunk": [361, 362],
    "a car": [436, 468, 511, 609, 627, 656, 661, 751, 817],
    "a truck or a van": [407, 555, 569, 675, 717, 734, 757, 864, 867],
    "a bus": [654, 779, 874],
    "a tractor": [595, 866],
    "a bicycle": [444, 671],
    "a motorbike": [665, 670],
    "a box": [478],
}
"""For ImageNet's classes, by their numbers. It has none for people."""


def thing_pieces(weights: Weights) -> list[bytes]:
    """Models that each feed the next. The last gives the mean of the last stage."""
    network = Network(weights)
    graph = network.graph
    *_, last = network.stages(graph.imagenet_pixels())
    whole = shape_inference.infer_shapes(load_from_string(graph.finish(graph.mean(last, 2, 3))))
    cuts = [graph.input, *network.block_ends[-_HEAVY_BLOCKS - 1 : -1], whole.graph.output[0].name]
    cutter = utils.Extractor(whole)
    return [_halved(cutter.extract_model([start], [end])) for start, end in pairwise(cuts)]


def _halved(model: ModelProto) -> bytes:
    """With large weights as float16. ONNX Runtime widens them again as it loads."""
    for constant in model.graph.initializer:
        values, name = numpy_helper.to_array(constant), constant.name
        if values.dtype == np.float32 and values.size > _SMALL:
            constant.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}_half"))
            model.graph.node.insert(
                0, helper.make_node("Cast", [constant.name], [name], to=TensorProto.FLOAT)
            )
    halved: bytes = model.SerializeToString()
    return halved
