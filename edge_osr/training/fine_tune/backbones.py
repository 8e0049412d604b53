"""What training needs to know of each built-in extractor."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from edge_osr.features import catalog, dinov2, mobilenet, whisper
from edge_osr.training.fine_tune import networks


@dataclass(frozen=True)
class Backbone:
    repository: str
    vectors: Callable[[networks.Tensors, Tensor, bool], Tensor]
    trained_entries: int
    """The loss reads this many entries at the end of the vector."""
    trained_prefixes: tuple[str, ...]
    """The first layers stay as they are: they are general, and cost the most to train."""
    learning_rate: float
    crop_side: int = 0
    """Crops look larger than whole pictures do, so they train at a smaller size (Touvron et al. 2019)."""


BACKBONES = {
    catalog.MOBILENET: Backbone(
        mobilenet.REPOSITORY,
        networks.mobilenet_vectors,
        mobilenet.LAST_SIZE,
        (*(f"blocks.{stage}." for stage in range(2, 7)), "conv_head."),
        1.5e-3,
        160,
    ),
    catalog.DINOV2: Backbone(
        dinov2.REPOSITORY,
        networks.dinov2_vectors,
        2 * dinov2.WIDTH,
        (*(f"encoder.layer.{layer}." for layer in range(8, 12)), "layernorm."),
        5e-5,
        168,
    ),
    catalog.WHISPER: Backbone(
        whisper.REPOSITORY,
        networks.whisper_vectors,
        whisper.VECTOR_SIZE // 5,
        ("model.encoder.layers.",),
        1e-4,
    ),
}
