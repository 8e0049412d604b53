"""The built-in extractors."""

import numpy as np

from edge_osr.features import dinov2, mobilenet, whisper
from edge_osr.features.extractor import ExtractorSpec
from edge_osr.features.graph import Weights
from edge_osr.features.sound_bands import sound_bands_graph
from edge_osr.features.spectral import spectral_graph
from edge_osr.features.weights import pretrained_weights
from edge_osr.layout import Block

MOBILENET, MOBILENET_CELLS, DINOV2 = "mobilenetv3-large", "mobilenetv3-cells", "dinov2-small"
WHISPER, SPECTRAL, SOUND_BANDS = "whisper-tiny", "spectral", "sound-bands"
NAMES_BY_KIND = {
    "picture": (MOBILENET, MOBILENET_CELLS, DINOV2),
    "audio": (WHISPER, SPECTRAL, SOUND_BANDS),
    "table": (SPECTRAL,),
    "vector": (),
}
PICTURE_SIDE = mobilenet.SIZE


def picture_extractor(name: str, weights: Weights | None = None) -> tuple[bytes, ExtractorSpec]:
    """`weights` take the place of the pretrained ones."""
    weights = weights or pretrained_weights(dinov2.REPOSITORY if name == DINOV2 else mobilenet.REPOSITORY)
    if name == DINOV2:
        blocks: tuple[Block, ...] = (
            Block(dinov2.WIDTH, by_direction=True),
            Block(dinov2.WIDTH, by_direction=True, weight=0.6),
        )
        return dinov2.dinov2_graph(weights), ExtractorSpec(name, blocks)
    if name == MOBILENET_CELLS:
        return mobilenet.mobilenet_cell_graph(weights), ExtractorSpec(
            name, (), cell_channels=mobilenet.CELL_CHANNELS, frugal=True
        )
    blocks = (
        Block(mobilenet.MIDDLE_SIZE, standardise=True, by_direction=True),
        Block(mobilenet.LAYOUT_SIZE, standardise=True, by_direction=True),
        Block(mobilenet.LAST_SIZE, by_direction=True, weight=2**0.5),  # As much as the other two together.
    )
    return mobilenet.mobilenet_graph(weights), ExtractorSpec(name, blocks)


def whisper_extractor(window: int, weights: Weights | None = None) -> tuple[bytes, ExtractorSpec]:
    model = whisper.whisper_graph(weights or pretrained_weights(whisper.REPOSITORY), window)
    blocks = (Block(whisper.VECTOR_SIZE, standardise=True, by_direction=True),)
    return model, ExtractorSpec(WHISPER, blocks, shortest=round(whisper.SHORTEST_WINDOW_S * whisper.RATE_HZ))


def spectral_extractor(
    window: int, units: np.ndarray, with_patterns: bool = True
) -> tuple[bytes, ExtractorSpec]:
    model, blocks = spectral_graph(window, units, with_patterns)
    return model, ExtractorSpec(SPECTRAL, blocks, batch=max(1, 2**16 // (window * len(units))))


def sound_bands_extractor(window: int, rate_hz: float) -> tuple[bytes, ExtractorSpec]:
    model, blocks = sound_bands_graph(window, rate_hz)
    return model, ExtractorSpec(SOUND_BANDS, blocks, batch=max(1, 2**16 // window))
