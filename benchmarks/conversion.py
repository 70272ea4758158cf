"""Checks the converter against transformers: token ids and next-token probabilities.

pip install torch transformers && python benchmarks/conversion.py [--model OWNER/REPO]

It checks the 135M model, and two copies of it that use what else the converter accepts. One has
Llama 3's rotary scaling and word cutting, and an output layer of its own; the other is a Granite.
With --model it checks that model instead, which is slow and holds it in float32.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from pytest_rageval.core.exchange import Message
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import open_model
from pytest_rageval.models.convert import checkpoint, write
from pytest_rageval.models.llama.context import LlamaContext, Weights
from pytest_rageval.models.llama.layout import Layout
from pytest_rageval.models.llama.machine import cores
from pytest_rageval.models.llama.prefixes import chunks
from pytest_rageval.models.llama.template import PINNED_DATE

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
DOCS = Path(__file__).resolve().parent.parent / "docs"
QUESTIONS = [
    "What is the capital of France?",
    "Add 1234567 and 89.5, then say it's done.",
    "北京是哪个国家的首都？ Ответь по-русски. 🙂",
    "def f(x):\n\treturn  x ** 2   # naïve café\r\n\n\nWhat does it do?",
    " ".join(f"Shelf {n} holds {n * 7 % 23} jars." for n in range(40)) + " And shelf 3?",
]
STEPS = 16


def altered_copy(source, target):
    shutil.copytree(source, target)
    config = json.loads((target / "config.json").read_text())
    config["tie_word_embeddings"] = False
    config["rope_scaling"] = {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 512,
    }
    (target / "config.json").write_text(json.dumps(config))
    tokenizer = json.loads((target / "tokenizer.json").read_text())
    steps, tokenizer["model"]["ignore_merges"] = checkpoint._PRE_TOKENIZERS["llama-bpe"]
    steps = [{**steps[0]}, {**steps[1], "trim_offsets": True}]
    tokenizer["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    (target / "tokenizer.json").write_text(json.dumps(tokenizer))
    weights = load_file(target / "model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"] * 0.5
    save_file(weights, target / "model.safetensors", {"format": "pt"})
    return target


def granite_copy(source, target):
    """With Granite 2B's four scalars, and weights scaled so that the copy still makes sense."""
    shutil.copytree(source, target)
    config = json.loads((target / "config.json").read_text())
    config |= {"architectures": ["GraniteForCausalLM"], "model_type": "granite"}
    config |= {"attention_multiplier": 1 / 64, "embedding_multiplier": 12.0}
    config |= {"residual_multiplier": 0.22, "logits_scaling": 8.0}
    (target / "config.json").write_text(json.dumps(config))
    factors = {"q_proj": 8, "embed_tokens": 1 / 12, "norm": 12 * 8}
    factors |= {"o_proj": 1 / 0.22, "down_proj": 1 / 0.22}
    weights = load_file(target / "model.safetensors")
    weights = {name: w * factors.get(name.split(".")[-2], 1) for name, w in weights.items()}
    save_file(weights, target / "model.safetensors", {"format": "pt"})
    return target


def reference(folder, questions):
    """Each question's prompt, its greedy continuation, and the probabilities along that."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    runs = []
    for question in questions:
        chat = [{"role": "user", "content": question}]
        with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
            clock.now.return_value = PINNED_DATE
            text = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
        prompt = tokenizer.encode(text, add_special_tokens=False)
        output = model.generate(
            torch.tensor([prompt]),
            max_new_tokens=STEPS,
            do_sample=False,
            use_cache=True,
            output_logits=True,
            return_dict_in_generate=True,
        )
        reply = output.sequences[0, len(prompt) :].tolist()
        runs.append((prompt, reply, torch.cat(output.logits).softmax(-1).numpy()))
    return tokenizer, runs


def probabilities(path, prompt, reply):
    layout = Layout(0, 1, 1024)
    context = LlamaContext(Weights(path, layout, None), layout, threads=cores)
    for start, end in chunks(0, len(prompt), 1, layout.chunk):
        logits = context.read(0, start, prompt[start:end], end == len(prompt))
    rows = [logits.copy()]
    rows += [context.step([(0, len(prompt) + n, t)])[0].copy() for n, t in enumerate(reply[:-1])]
    return torch.tensor(np.array(rows)).softmax(-1).numpy()


def check(name, folder, scratch, questions=QUESTIONS, quants=("F32", "Q8_0", "Q4_0")):
    tokenizer, runs = reference(folder, questions)
    whole = scratch / "whole.gguf"
    write.write_gguf(checkpoint.read_checkpoint(folder), folder, name, whole)
    ours = open_model(Settings(model=str(whole), cache_dir=scratch)).tokenizer
    prompts = [list(ours.prompt([Message("user", question)]).tokens) for question in questions]
    texts = [part for page in DOCS.rglob("*.md") for part in page.read_text("utf-8").split("\n\n")]
    expected = [
        tokenizer.encode(t, add_special_tokens=False, split_special_tokens=True) for t in texts
    ]
    equal = sum(ours.continuation("", t) == ids for t, ids in zip(texts, expected, strict=True))
    chats = sum(prompt == run[0] for prompt, run in zip(prompts, runs, strict=True))
    print(
        f"{name}: equal token ids in {chats} of {len(runs)} chats and {equal} of {len(texts)} "
        f"paragraphs ({sum(map(len, expected)):,} tokens)"
    )
    wanted = np.concatenate([run[2] for run in runs])
    for quant in quants:
        write.quantise(whole, path := scratch / f"{quant}.gguf", quant)
        found = np.concatenate([probabilities(path, prompt, reply) for prompt, reply, _ in runs])
        divergence = (wanted * np.log(wanted / found)).sum(axis=1).mean()
        print(
            f"  {quant:<5} same top token {(found.argmax(1) == wanted.argmax(1)).sum()} of "
            f"{len(found)}, largest difference in a probability {abs(found - wanted).max():.4f}, "
            f"mean KL {divergence:.1e}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", metavar="OWNER/REPO")
    named = parser.parse_args().model
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    files = [*checkpoint.DESCRIPTION_FILES, "*.safetensors"]
    source = Path(snapshot_download(named or REPO, allow_patterns=files))
    print(f"transformers {transformers.__version__}, torch {torch.__version__}")
    if named:
        with tempfile.TemporaryDirectory() as scratch:
            check(named, source, Path(scratch), QUESTIONS[:4], ("F32", "Q4_0"))
        return
    with tempfile.TemporaryDirectory() as scratch:
        check("135M", source, Path(scratch))
    for copy in (altered_copy, granite_copy):
        with tempfile.TemporaryDirectory() as scratch:
            check(copy.__name__, copy(source, Path(scratch, "copy")), Path(scratch))


if __name__ == "__main__":
    main()
