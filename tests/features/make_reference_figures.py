"""Writes reference_figures.json from timm and transformers, with none of edge-osr's code.

In an environment of its own, with torch, torchvision, timm and transformers:

    python -m tests.features.make_reference_figures
"""

import json
from importlib.metadata import version
from pathlib import Path

import timm
import torch
from torch.nn.functional import avg_pool1d, avg_pool2d, normalize
from transformers import AutoModel, WhisperFeatureExtractor

from tests.features.reference_inputs import figures, picture, sound


def planes():
    return torch.tensor(picture()).permute(2, 0, 1)[None].float()


def imagenet_pixels():
    mean, spread = torch.tensor([timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD])
    return (planes() / 255 - mean[:, None, None]) / spread[:, None, None]


def outputs_of(modules, run):
    outputs = []
    for module in modules:
        module.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    run()
    return outputs


def mean_and_spread(x, axes):
    return [normalize(x.mean(axes)), normalize(x.std(axes, correction=0))]


def mobilenet_stages(pixels):
    model = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).eval()
    return outputs_of([*model.blocks, model.act2], lambda: model(pixels))


def mobilenet():
    _, _, *middle, _, head = mobilenet_stages(imagenet_pixels())
    texture = [0.1 * moment for stage in middle for moment in mean_and_spread(stage, (2, 3))]
    layout = 0.1 * normalize(avg_pool2d(middle[2], 6, 4).flatten(1))
    return torch.cat([*texture, layout, normalize(head.flatten(1))], 1)


def mobilenet_cells():
    _, fine, coarse, *_ = mobilenet_stages(2 * planes() / (planes().mean() + 8) - 2)
    return torch.cat([avg_pool2d(fine, 4, 2), avg_pool2d(coarse, 2, 1)], 1).permute(0, 2, 3, 1)


def dinov2():
    tokens = AutoModel.from_pretrained("facebook/dinov2-small")(imagenet_pixels()).last_hidden_state
    return torch.cat([normalize(tokens[:, 0]), normalize(tokens[:, 1:].mean(1))], 1)


def dinov2_patches():
    """Of a picture that is not square."""
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    output = model(imagenet_pixels()[:, :, :154], output_hidden_states=True)
    patches = sum(normalize(output.hidden_states[layer][0, 1:]) for layer in (5, 7, 9, 12)) / 4
    return torch.cat([normalize(output.last_hidden_state[:, 0]), patches])


def whisper():
    """Each layer's mean and spread, weighted by loudness. The encoder is cut from 30 s to 1 s, which is 50 tokens."""
    encoder = AutoModel.from_pretrained("openai/whisper-tiny").encoder
    encoder.config.max_source_positions = 50
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:50])
    mels = WhisperFeatureExtractor(chunk_length=1)(sound(), sampling_rate=16_000, return_tensors="pt")
    stem, *layers = outputs_of([encoder.conv2, *encoder.layers], lambda: encoder(mels.input_features))
    layers = [torch.nn.functional.gelu(stem).transpose(1, 2), *layers]
    power = (10 ** (4 * mels.input_features - 4)).mean(1, keepdim=True)
    loudness = avg_pool1d(power, 3, 2, 1, count_include_pad=False).sqrt()[0, 0]
    moments = []
    for (tokens,) in layers:
        spread = tokens.T.cov(correction=0, aweights=loudness).diag().sqrt()
        moments += [loudness @ tokens, spread]
    return normalize(torch.stack(moments))


def main():
    networks = {
        "mobilenetv3-large": mobilenet,
        "mobilenetv3-cells": mobilenet_cells,
        "dinov2-small": dinov2,
        "dinov2-patches": dinov2_patches,
        "whisper-tiny": whisper,
    }
    found = {"made_with": {name: version(name) for name in ("torch", "timm", "transformers")}}
    with torch.no_grad():
        for name, network in networks.items():
            found[name] = [float(f"{figure:.7g}") for figure in figures(network().flatten().numpy())]
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in found.items())
    Path(__file__).with_name("reference_figures.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
