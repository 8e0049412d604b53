"""Whisper-tiny's encoder (Radford et al. 2022) as an ONNX graph, from the waveform on."""

import numpy as np

from edge_osr.features.graph import Graph, Weights

REPOSITORY = "openai/whisper-tiny"
RATE_HZ = 16_000
LONGEST_WINDOW_S = 30.0
SHORTEST_WINDOW_S = 0.1
_WIDTH, _HEADS, _LAYERS, _EPSILON = 384, 6, 4, 1e-5
_SEGMENT, _STRIDE, _MELS = 400, 160, 80
VECTOR_SIZE = 2 * (_LAYERS + 1) * _WIDTH


def mel_bands() -> np.ndarray:
    """Triangles of equal area on Slaney's scale: linear to 1 kHz, logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE_HZ / 2 / 1000) / log_step, _MELS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))
    bins = np.fft.rfftfreq(_SEGMENT, 1 / RATE_HZ)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.stack([np.interp(bins, corner, [0, 2 / (corner[2] - corner[0]), 0]) for corner in corners])


def _layer(graph: Graph, x: str, weights: Weights, name: str) -> str:
    y = graph.layer_norm(x, weights, f"{name}.self_attn_layer_norm", _EPSILON)
    query, key, value = (graph.linear(y, weights, f"{name}.self_attn.{part}_proj") for part in "qkv")
    y = graph.linear(
        graph.attention(query, key, value, _HEADS, _WIDTH), weights, f"{name}.self_attn.out_proj"
    )
    x = graph.op("Add", x, y)
    y = graph.linear(
        graph.layer_norm(x, weights, f"{name}.final_layer_norm", _EPSILON), weights, f"{name}.fc1"
    )
    return graph.op("Add", x, graph.linear(graph.gelu(y), weights, f"{name}.fc2"))


def whisper_graph(weights: Weights, window: int) -> bytes:
    """Gives each layer's mean and spread over time, weighted by loudness.

    That keeps a short sound from being averaged away by the quiet around it. The graph takes
    any length from SHORTEST_WINDOW_S up to `window`.
    """
    weights = {name.removeprefix("model.encoder."): array for name, array in weights.items()}
    graph = Graph(np.float32, ["samples", 1])
    op = graph.op
    margins = [0, 0, _SEGMENT // 2, 0, 0, _SEGMENT // 2 - 1]
    wave = op("Pad", op("Transpose", graph.input, perm=[0, 2, 1]), margins, mode="reflect")
    power = op("Max", graph.power_spectra(wave, _SEGMENT, _STRIDE, mel_bands()), 1e-10)
    level = op("Mul", op("Log", power), 1 / np.log(10))
    level = op("Max", level, op("Sub", op("ReduceMax", level, axes=[1, 2]), 8.0))
    x = op("Mul", op("Add", level, 4.0), 0.25)
    x = graph.gelu(op("Conv", x, weights["conv1.weight"], weights["conv1.bias"], pads=[1, 1]))
    x = graph.gelu(op("Conv", x, weights["conv2.weight"], weights["conv2.bias"], pads=[1, 1], strides=[2]))
    layers = [op("Transpose", x, perm=[0, 2, 1])]
    positions = weights["embed_positions.weight"][: -(-window // (2 * _STRIDE))]
    x = op("Add", layers[0], op("Slice", positions, [0], op("Shape", x, start=2)))
    for layer in range(_LAYERS):
        x = _layer(graph, x, weights, f"layers.{layer}")
        layers.append(x)

    token_power = op(
        "AveragePool", graph.mean(power, 1, keep=True), kernel_shape=[3], pads=[1, 1], strides=[2]
    )
    shares = op("LpNormalization", op("Sqrt", token_power), axis=2, p=1)
    summaries = []
    for layer_output in layers:
        mean = op("MatMul", shares, layer_output)
        deviation = op("Sub", layer_output, mean)
        summaries += [mean, op("Sqrt", op("MatMul", shares, op("Mul", deviation, deviation)))]
    return graph.finish(*(graph.unit_length(op("Flatten", summary)) for summary in summaries))
