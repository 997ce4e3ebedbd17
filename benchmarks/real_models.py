"""Published models, run by us and by onnxruntime. They come from huggingface.co, and are exported here if need be."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from common import MODELS, best_seconds, print_heading, print_row
from huggingface_hub import hf_hub_download

import onnx_assay

RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(1000, 20000, (1, 32))
Feeds = dict[str, Any]


def download(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file, local_dir=MODELS / repository))


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)), use_cache=False).logits


def exported(name: str, load: Callable[..., torch.nn.Module], feeds: Feeds) -> Path:
    path = MODELS / f"{name.replace('/', '-')}.onnx"
    if not path.exists():
        module = Logits(load(name, attn_implementation="eager"), list(feeds)).eval()
        with warnings.catch_warnings(action="ignore"):
            inputs = tuple(map(torch.tensor, feeds.values()))
            torch.onnx.export(module, inputs, path, input_names=list(feeds), opset_version=17, dynamo=False)
    return path


def with_fixed_noise(source: Path) -> Path:
    """Each random node becomes a function of its input's shape alone: sin(0), sin(1), and so on."""
    model = onnx.load(source)
    nodes = []
    for node in model.graph.node:
        if node.op_type != "RandomNormalLike":
            nodes.append(node)
            continue
        x, y = node.input[0], node.output[0]
        steps: list[tuple[str, list[str], str, Feeds]] = [
            ("Constant", [], f"{y}/zero", {"value_int": 0}),
            ("Constant", [], f"{y}/one", {"value_int": 1}),
            ("Size", [x], f"{y}/size", {}),
            ("Shape", [x], f"{y}/shape", {}),
            ("Range", [f"{y}/zero", f"{y}/size", f"{y}/one"], f"{y}/range", {}),
            ("Cast", [f"{y}/range"], f"{y}/reals", {"to": onnx.TensorProto.FLOAT}),
            ("Sin", [f"{y}/reals"], f"{y}/flat", {}),
            ("Reshape", [f"{y}/flat", f"{y}/shape"], y, {}),
        ]
        nodes += [onnx.helper.make_node(op, inputs, [output], **rest) for op, inputs, output, rest in steps]
    model.graph.CopyFrom(
        onnx.helper.make_graph(nodes, "fixed", model.graph.input, model.graph.output, model.graph.initializer)
    )
    onnx.save(model, source.with_name("fixed.onnx"))
    return source.with_name("fixed.onnx")


def minilm(file: str) -> tuple[Path, Feeds]:
    sentence = {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS), "token_type_ids": np.zeros_like(TOKENS)}
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), sentence


def subjects() -> Iterator[tuple[str, Path, Feeds]]:
    yield "MiniLM", *minilm("model.onnx")
    yield "MiniLM, quantized", *minilm("model_quantized.onnx")
    text: Feeds = {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS)}
    yield "GPT-2", exported("openai-community/gpt2", transformers.GPT2LMHeadModel.from_pretrained, text), text
    speech: Feeds = {
        "input_features": RANDOM.normal(size=(1, 80, 3000)).astype(np.float32),
        "decoder_input_ids": TOKENS[:, :8],
    }
    speech["decoder_attention_mask"] = np.ones((1, 8), np.int64)
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained
    yield "Whisper-tiny", exported("openai/whisper-tiny", whisper, speech), speech
    voice = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    phonemes = {
        "input": TOKENS % 60,
        "input_lengths": np.array([32], np.int64),
        "scales": np.array([0.667, 1, 0.8], np.float32),
    }
    yield "Piper voice", with_fixed_noise(voice), phonemes


def report(name: str, path: Path, feeds: Feeds) -> None:
    model, session = onnx_assay.Model(path), onnxruntime.InferenceSession(path)
    ours, theirs = model.run(feeds)[0][0], session.run(None, feeds)[0]
    wide = model.run(feeds, precision="double")[0][0]
    scale = np.abs(ours).max()
    verdict = onnx_assay.diff(path, input=feeds, backend="onnxruntime")["verdict"]
    seconds = best_seconds(lambda: model.run(feeds))
    print_row(
        name, float(np.abs(ours - theirs).max() / scale), float(np.abs(ours - wide).max() / scale), verdict, seconds
    )


if __name__ == "__main__":
    print_heading("Model", "From onnxruntime", "Our own drift", "assay diff on onnxruntime", "assay, s")
    for subject in subjects():
        report(*subject)
