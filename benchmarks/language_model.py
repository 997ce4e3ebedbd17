"""SmolLM2-135M as onnxruntime-genai's builder writes it: our tokens, speed and memory, beside PyTorch's.

Usage: language_model.py FOLDER, which holds the models `smollm2` (float32) and `smollm2_int4`. To make them:

    build="python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -e cpu"
    $build -p fp32 -o FOLDER/smollm2 --extra_options hf_token=false
    $build -p int4 -o FOLDER/smollm2_int4 --extra_options hf_token=false
"""

import copy
import multiprocessing
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from common import best_seconds, print_heading, print_row

import onnx_assay

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The capital of France is Paris, and the capital of Germany is"
NEW_TOKENS, PROMPT_LENGTH, MB = 32, 128, 1e6
PROMPT = np.random.default_rng(0).integers(1000, 20000, PROMPT_LENGTH).tolist()
Cache = dict[str, np.ndarray]


class Decoder:
    def __init__(self, path: Path) -> None:
        self.evaluator = onnx_assay.ReferenceEvaluator(path)
        self.empty: Cache = {}
        for value in self.evaluator.proto_.graph.input:
            if value.name.startswith("past_key_values"):
                heads = value.type.tensor_type.shape.dim[1].dim_value
                self.empty[value.name] = np.zeros((1, heads, 0, 64), np.float32)

    def step(self, tokens: list[int], cache: Cache) -> tuple[int, Cache]:
        """The likeliest next token, and the cache with `tokens` in it."""
        past = next(iter(cache.values())).shape[2]
        positions = np.arange(past + len(tokens))[None]
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones_like(positions)}
        names = ["logits", *(name.replace("past_key_values", "present") for name in cache)]
        logits, *presents = self.evaluator.run(names, feeds | {"position_ids": positions[:, past:]} | cache)
        return int(logits[0, -1].argmax()), dict(zip(cache, presents, strict=True))

    def continuation(self, prompt: list[int]) -> list[int]:
        tokens, cache = list[int](), self.empty
        for _ in range(NEW_TOKENS):
            token, cache = self.step(tokens[-1:] or prompt, cache)
            tokens.append(token)
        return tokens


def prompt_operations(graph: onnx.GraphProto) -> float:
    """Those of the products with weights. Attention's own, about 2% more, are not counted."""
    sizes = {tensor.name: int(np.prod(tensor.dims)) for tensor in graph.initializer}
    weights = 0
    for node in graph.node:
        settings = {attribute.name: attribute.i for attribute in node.attribute}
        if node.op_type == "Transpose" and node.input[0] in sizes:
            sizes[node.output[0]] = sizes[node.input[0]]
        if node.op_type.startswith("MatMul"):
            weights += settings["K"] * settings["N"] if settings else sizes[node.input[1]]
    return 2.0 * PROMPT_LENGTH * weights


def peak_bytes(path: Path) -> int:
    """Of a process that loads the model and generates tokens."""
    Decoder(path).continuation(PROMPT[:16])
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def pytorch_figures() -> tuple[list[int], list[int], float]:
    """The text's tokens, their greedy continuation in float32, and the seconds for one token in float64."""
    import torch
    import transformers

    network: Any = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    prompt = transformers.AutoTokenizer.from_pretrained(REPOSITORY)(TEXT)["input_ids"]
    with torch.inference_mode():
        tokens = list(prompt)
        for _ in range(NEW_TOKENS):
            tokens.append(int(network(torch.tensor([tokens])).logits[0, -1].argmax()))
    network = network.double()
    with torch.inference_mode():
        cache = network(torch.tensor([PROMPT])).past_key_values
        seconds = []
        for _ in range(10):
            step = partial(network, torch.tensor([[100]]), past_key_values=copy.deepcopy(cache))
            seconds.append(best_seconds(step, 0, 1))
    return prompt, tokens[len(prompt) :], min(seconds)


def main() -> None:
    # The peers are imported inside functions, to keep them out of the process whose memory is measured.
    from matrix_product import our_rate

    if len(sys.argv) != 2:
        sys.exit(__doc__)
    paths = {name: Path(sys.argv[1]) / name / "model.onnx" for name in ("smollm2", "smollm2_int4")}
    prompt, expected, their_seconds = pytorch_figures()
    tokens = Decoder(paths["smollm2"]).continuation(prompt)
    print_heading("Greedy tokens in float32", "The same as PyTorch's")
    print_row(NEW_TOKENS, sum(a == b for a, b in zip(tokens, expected, strict=True)))

    rate = our_rate()
    print_heading(
        "Model",
        f"One token after {PROMPT_LENGTH}, s",
        "PyTorch float64, s",
        "Ratio",
        f"Prompt of {PROMPT_LENGTH}, s",
        "Share of our MatMul rate",
        "Peak, MB",
        "1.5 times the files + 200, MB",
    )
    for name, path in paths.items():
        decoder = Decoder(path)
        _, cache = decoder.step(PROMPT, decoder.empty)
        token_seconds = best_seconds(partial(decoder.step, [100], cache))
        prompt_seconds = best_seconds(partial(decoder.step, PROMPT, decoder.empty), 2)
        share = prompt_operations(decoder.evaluator.proto_.graph) / prompt_seconds / 1e9 / rate
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peak = pool.apply(peak_bytes, (path,))
        files = sum(file.stat().st_size for file in path.parent.glob("model.onnx*"))
        speed = token_seconds, their_seconds, their_seconds / token_seconds, prompt_seconds, f"{share:.0%}"
        print_row(name, *speed, round(peak / MB), round(1.5 * files / MB + 200))
    if tokens != expected:
        sys.exit(f"Our tokens are {tokens}, and PyTorch's are {expected}.")


if __name__ == "__main__":
    main()
