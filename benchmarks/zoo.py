"""The models that are timed: PyTorch modules with seeded weights, and their ONNX exports."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (f(x).unflatten(-1, (self.heads, -1)).transpose(1, 2) for f in (self.query, self.key, self.value))
        attended = nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.mix(attended))
        result: torch.Tensor = self.second_norm(x + self.down(nn.functional.gelu(self.up(x))))
        return result


class Recurrent(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.layers(x)[0]
        return result


IMAGE = (1, 3, 224, 224)
Recipe = tuple[Callable[[], nn.Module], tuple[int, ...]]

# The primitives were tuned on these.
TUNED: dict[str, Recipe] = {
    "ResNet-50": (torchvision.models.resnet50, IMAGE),
    "MobileNetV2": (torchvision.models.mobilenet_v2, IMAGE),
    "Encoder": (lambda: nn.Sequential(*(EncoderLayer(768, 12) for _ in range(6))), (1, 128, 768)),
    "LSTM": (lambda: Recurrent(nn.LSTM(256, 512, 2, bidirectional=True)), (64, 4, 256)),
}
# These were chosen afterwards.
UNTUNED: dict[str, Recipe] = {
    "ConvNeXt-Tiny": (torchvision.models.convnext_tiny, IMAGE),
    "DenseNet-121": (torchvision.models.densenet121, IMAGE),
    "EfficientNet-B0": (torchvision.models.efficientnet_b0, IMAGE),
    "Swin-T": (torchvision.models.swin_t, IMAGE),
    "VGG-11": (torchvision.models.vgg11, IMAGE),
    "GRU": (lambda: Recurrent(nn.GRU(128, 384, 3)), (100, 16, 128)),
}
MODELS = TUNED | UNTUNED


def build(name: str) -> tuple[nn.Module, torch.Tensor]:
    """Gives the module and its input. Normalization statistics are real, so that activations neither die nor grow."""
    torch.manual_seed(0)
    make, shape = MODELS[name]
    module, x = make(), torch.randn(shape)
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
    with torch.no_grad():
        module(torch.cat([x, torch.randn(shape)]))
    return module.eval(), x


def export(name: str, folder: Path, half: bool = False, fold: bool = True) -> Path:
    """Writes NAME.onnx, and its input beside it as NAME.npy, unless they exist. `fold` merges BatchNorm into Conv."""
    path = folder / f"{name}{'-float16' if half else ''}{'' if fold else '-unfolded'}.onnx"
    if not path.exists():
        module, x = build(name)
        if half:
            module, x = module.half(), x.half()
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path.with_suffix(".npy"), x.numpy())
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module, (x,), path, input_names=["x"], opset_version=20, dynamo=False, do_constant_folding=fold
            )
    return path
