"""Level, band, shape and pattern features of a window, at the data's own rate and channels, as an ONNX graph."""

import numpy as np

from edge_osr.features.graph import Graph
from edge_osr.layout import Block

_LONGEST_SEGMENT = 1024
_FILTERS, _TAPS, _DILATIONS = 64, 9, (1, 3, 9)
"""Twice as many filters, or longer ones, catch no more."""
_LONGEST_FILTERED = 2048
"""Samples of a window. It bounds the cost of long ones."""
_WEIGHTS = (1.0, 0.5, 0.5, 1.0, 0.5, 1.0)
"""Of means, excursions, amplitudes, their logarithms, shapes and patterns. Those that a jolt sways count half."""


def _bands(segment: int) -> np.ndarray:
    """Weights (bands, bins) that average bins, in bands that widen with frequency."""
    bins = segment // 2 + 1
    count = round(segment**0.5 * 1.25)
    knee = bins / 16
    edges = np.unique(np.round(np.geomspace(knee + 1, knee + bins, count + 1) - knee).astype(int))
    member = (edges[:-1, None] <= np.arange(bins)) & (np.arange(bins) < edges[1:, None])
    bands: np.ndarray = member / member.sum(axis=1, keepdims=True) / (0.375 * segment)  # Hann's power
    return bands


def _patterns(graph: Graph, standard: str, window: int, channels: int) -> list[str]:
    """How strongly each of some random filters answers, as in ROCKET (Dempster, Petitjean and Webb 2020).

    They mix the channels, so they tell which one leads another, and hear finer rhythms than the bands do.
    """
    op, random, taps = graph.op, np.random.default_rng(0), min(_TAPS, window // 2)
    start = op("Slice", standard, [0], [_LONGEST_FILTERED], [2])
    answers = []
    for dilation in _DILATIONS:
        if dilation * (taps - 1) < 0.6 * window:  # A longer one would fit in too few places to average.
            filters = random.standard_normal((_FILTERS, channels, taps))
            filters -= filters.mean(axis=2, keepdims=True)
            filters /= np.linalg.norm(filters, axis=(1, 2), keepdims=True)
            filtered = op("Conv", start, filters, dilations=[dilation])
            answers.append(op("Sqrt", graph.mean(op("Abs", filtered), 2)))
    return answers


def spectral_graph(window: int, units: np.ndarray, with_patterns: bool) -> tuple[bytes, tuple[Block, ...]]:
    """`units` (channels,) is each channel's typical variation: it sets what counts as silence."""
    channels = len(units)
    graph = Graph(np.float32, [window, channels])
    op = graph.op
    x = op("Div", op("Transpose", graph.input, perm=[0, 2, 1]), units[:, None])
    mean = graph.mean(x, 2, keep=True)
    wobble = op("Sub", x, mean)
    silence = 1e-6
    spread = op("Sqrt", op("Add", graph.mean(op("Mul", wobble, wobble), 2, keep=True), silence))

    segment = min(window, _LONGEST_SEGMENT)
    bands = _bands(segment)
    power = graph.power_spectra(op("Reshape", wobble, [-1, 1, window]), segment, segment // 2, bands)
    amplitude = op(
        "Reshape", op("Sqrt", op("Add", graph.mean(power, 2), silence)), [-1, channels, len(bands)]
    )
    amplitudes = op("Concat", spread, amplitude, axis=2)
    trend = op("MatMul", wobble, np.linspace(-1, 1, window)[:, None] / window)
    excursions = op(
        "Concat", trend, op("ReduceMax", wobble, axes=[2]), op("ReduceMin", wobble, axes=[2]), axis=2
    )

    standard = op("Div", wobble, spread)
    squared = op("Mul", standard, standard)
    skew = graph.mean(op("Mul", squared, standard), 2)
    peakedness = op("Log", op("Add", graph.mean(op("Mul", squared, squared), 2), 1.0))
    patterns = _patterns(graph, standard, window, channels) if with_patterns else []

    # Amplitudes appear twice: as they are, a loud change stands out, and as logarithms a quiet one does.
    parts = [op("Flatten", part) for part in (mean, excursions, amplitudes, op("Log", amplitudes))]
    band_count = (len(bands) + 1) * channels
    sizes = (channels, 3 * channels, band_count, band_count, 2 * channels, _FILTERS * len(patterns))
    blocks = (
        Block(size, standardise=True, weight=weight)
        for size, weight in zip(sizes, _WEIGHTS, strict=True)
        if size
    )
    return graph.finish(*parts, skew, peakedness, *patterns), tuple(blocks)
