"""The built-in extractors in torch, over the same named weights that their ONNX graphs are written from."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_osr.features import mobilenet, whisper
from edge_osr.features.extractor import IMAGENET_MEAN, IMAGENET_SPREAD

Tensors = Mapping[str, Tensor]
_HEADS = 6
_WHISPER_SEGMENT, _WHISPER_STRIDE = 400, 160


def _imagenet_planes(pictures: Tensor) -> Tensor:
    """The channels stay last in memory, which is the fast layout for convolutions."""
    mean, spread = (torch.from_numpy(each).to(pictures.device) for each in (IMAGENET_MEAN, IMAGENET_SPREAD))
    return ((pictures - mean) / spread).contiguous().permute(0, 3, 1, 2)


def _mean_and_spread(x: Tensor, *axes: int) -> list[Tensor]:
    variance, mean = torch.var_mean(x.float(), axes, correction=0)
    # The root has no gradient at 0.
    return [mean, (variance + 1e-20).sqrt()]


def _unit_lengths(parts: list[Tensor]) -> Tensor:
    return torch.cat([functional.normalize(part.float()) for part in parts], 1)


def mobilenet_vectors(weights: Tensors, pictures: Tensor, training: bool) -> Tensor:
    """In training, only the head's part of the vector."""

    def conv(x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{name}.weight"]
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        options = (None, stride, kernel.shape[-1] // 2, 1, groups)
        if groups > 1 and kernel.requires_grad and x.is_cpu and (stride > 1 or kernel.shape[-1] > 3):
            # On a CPU, the gradients of these take up to ten times as long in bfloat16.
            with torch.autocast("cpu", enabled=False):
                x = functional.conv2d(x.float(), kernel, *options).to(x.dtype)
        else:
            x = functional.conv2d(x, kernel, *options)
        mean, variance, gain, bias = (
            weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(x, mean, variance, gain, bias, training and kernel.requires_grad)

    def dense(x: Tensor, name: str) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"])

    def block(x: Tensor, name: str, stride: int, is_hard: bool) -> Tensor:
        activation = functional.hardswish if is_hard else functional.relu
        x = activation(conv(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = activation(conv(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        if f"{name}.se.conv_reduce.weight" in weights:
            squeezed = dense(functional.adaptive_avg_pool2d(x, 1).flatten(1), f"{name}.se.conv_reduce").relu()
            x = x * functional.hardsigmoid(dense(squeezed, f"{name}.se.conv_expand"))[:, :, None, None]
        return conv(x, f"{name}.conv_pwl", f"{name}.bn3")

    x = functional.hardswish(conv(_imagenet_planes(pictures), "conv_stem", "bn1", 2))
    x = x + conv(
        conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").relu(), "blocks.0.0.conv_pw", "blocks.0.0.bn2"
    )
    texture, layout = [], []
    for stage in range(1, len(mobilenet.STAGE_STRIDES)):
        is_hard = stage >= mobilenet.FIRST_HARD_SWISH_STAGE
        x = block(x, f"blocks.{stage}.0", mobilenet.STAGE_STRIDES[stage], is_hard)
        index = 1
        while f"blocks.{stage}.{index}.conv_pw.weight" in weights:
            x = x + block(x, f"blocks.{stage}.{index}", 1, is_hard)
            index += 1
        if stage > 1 and not training:
            texture += _mean_and_spread(x, 2, 3)
        if stage == mobilenet.LAYOUT_STAGE and not training:
            layout = [functional.avg_pool2d(x, mobilenet.LAYOUT_CELL, mobilenet.LAYOUT_STEP).flatten(1)]
    pooled = functional.hardswish(conv(x, "blocks.6.0.conv", "blocks.6.0.bn1")).mean((2, 3))
    content = _unit_lengths([functional.hardswish(dense(pooled, "conv_head"))])
    return content if training else torch.cat([0.1 * _unit_lengths(texture + layout), content], 1)


def _linear(weights: Tensors, x: Tensor, name: str) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))


def _layer_norm(weights: Tensors, x: Tensor, name: str, epsilon: float) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"], epsilon)


def _attention(weights: Tensors, x: Tensor, names: list[str]) -> Tensor:
    """`names` are those of the query, key, value and output projections."""
    query, key, value = (
        _linear(weights, x, name).unflatten(2, (_HEADS, -1)).transpose(1, 2) for name in names[:3]
    )
    mixed = functional.scaled_dot_product_attention(query, key, value)
    return _linear(weights, mixed.transpose(1, 2).flatten(2), names[3])


def dinov2_vectors(weights: Tensors, pictures: Tensor, training: bool) -> Tensor:
    stem = "embeddings.patch_embeddings.projection"
    kernel, table = weights[f"{stem}.weight"], weights["embeddings.position_embeddings"]
    x = functional.conv2d(_imagenet_planes(pictures), kernel, weights[f"{stem}.bias"], kernel.shape[-1])
    side = round(table.shape[1] ** 0.5)
    grid = table[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    x = x + functional.interpolate(grid, x.shape[2:], mode="bicubic")
    first = (weights["embeddings.cls_token"] + table[:, :1]).expand(len(x), -1, -1)
    x = torch.cat([first, x.flatten(2).transpose(1, 2)], 1)
    for name in (f"encoder.layer.{layer}" for layer in range(12)):
        parts = ("attention.query", "attention.key", "attention.value", "output.dense")
        y = _layer_norm(weights, x, f"{name}.norm1", 1e-6)
        y = _attention(weights, y, [f"{name}.attention.{part}" for part in parts])
        x = x + y * weights[f"{name}.layer_scale1.lambda1"]
        y = _linear(weights, _layer_norm(weights, x, f"{name}.norm2", 1e-6), f"{name}.mlp.fc1")
        x = (
            x
            + _linear(weights, functional.gelu(y), f"{name}.mlp.fc2")
            * weights[f"{name}.layer_scale2.lambda1"]
        )
    x = _layer_norm(weights, x, "layernorm", 1e-6)
    return _unit_lengths([x[:, 0], x[:, 1:].mean(1)])


def whisper_vectors(weights: Tensors, windows: Tensor, training: bool) -> Tensor:
    """In training, only the last layer's part of the vector."""
    with torch.autocast(windows.device.type, enabled=False):
        hann = torch.hann_window(_WHISPER_SEGMENT, device=windows.device)
        spectra = torch.stft(
            windows[..., 0], _WHISPER_SEGMENT, _WHISPER_STRIDE, window=hann, return_complex=True
        )
        bands = torch.from_numpy(whisper.mel_bands().astype(np.float32)).to(windows.device)
        power = (bands @ spectra[..., : -(-windows.shape[1] // _WHISPER_STRIDE)].abs() ** 2).clamp(min=1e-10)
        level = power.log10()
        x = (torch.maximum(level, level.amax((1, 2), keepdim=True) - 8) + 4) / 4
        loudness = functional.avg_pool1d(power.mean(1, keepdim=True), 3, 2, 1, count_include_pad=False).sqrt()
        shares = functional.normalize(loudness, p=1, dim=2).transpose(1, 2)
    for name, stride in (("model.encoder.conv1", 1), ("model.encoder.conv2", 2)):
        x = functional.gelu(
            functional.conv1d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], stride, 1)
        )
    layers = [x.transpose(1, 2)]
    x = layers[0] + weights["model.encoder.embed_positions.weight"][: x.shape[2]]
    for name in (f"model.encoder.layers.{layer}" for layer in range(4)):
        y = _layer_norm(weights, x, f"{name}.self_attn_layer_norm", 1e-5)
        x = x + _attention(weights, y, [f"{name}.self_attn.{part}_proj" for part in ("q", "k", "v", "out")])
        y = _linear(weights, _layer_norm(weights, x, f"{name}.final_layer_norm", 1e-5), f"{name}.fc1")
        x = x + _linear(weights, functional.gelu(y), f"{name}.fc2")
        layers.append(x)
    parts = []
    for x in layers[-1:] if training else layers:
        mean = (shares * x).sum(1)
        parts += [mean, ((shares * (x - mean[:, None]) ** 2).sum(1) + 1e-20).sqrt()]
    return _unit_lengths(parts)
