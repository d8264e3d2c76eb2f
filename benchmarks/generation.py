"""Times language models beside llama.cpp and ONNX Runtime GenAI, and checks what they give."""

import argparse
import functools
import pydoc_data.topics
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import heddle
import numpy as np
import onnxruntime
import scipy.special
import tokenizers

from benchmarks import decoders, generators, report, timing
from benchmarks.generators import Decoder, Prompts

_STEPS = 6  # In a turn.
_PAUSE_SECONDS = 0.1  # Lets the threads of the previous engine stop spinning.
_ENGINES = ("Heddle", "llama.cpp", "ONNX Runtime GenAI")
_CHAT = [{"role": "user", "content": "Explain how a loom weaves cloth."}]


@functools.cache
def _passage() -> list[int]:
    """The start of the Python manual's topics."""
    tokenizer = tokenizers.Tokenizer.from_file(str(decoders.original("smollm2") / "tokenizer.json"))
    return list(tokenizer.encode("".join(pydoc_data.topics.topics.values())[:20_000]).ids)


def _milliseconds(work: Callable[[], None]) -> float:
    begin = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - begin)


def _steps(decoder: Decoder, prompts: Prompts) -> timing.Timer:
    decoder.start(prompts)
    decoder.step()  # It may prepare for the rest.
    return lambda: statistics.median(_milliseconds(decoder.step) for _ in range(_STEPS))


def _prompt(decoder: Decoder, prompts: Prompts) -> timing.Timer:
    return functools.partial(_milliseconds, functools.partial(decoder.start, prompts))


def _rows(engines: Mapping[str, Decoder], rounds: int) -> Iterator[list[str]]:
    text = _passage()
    for work, timer, prompts in (
        ("A token after 128", _steps, [text[:128]]),
        ("A token after 2,048", _steps, [text[:2048]]),
        ("A prompt of 512", _prompt, [text[:512]]),
        ("A token each after 32 to 256", _steps, [text[i : i + 32 * i] for i in range(1, 9)]),
    ):
        turns = {name: timer(decoder, prompts) for name, decoder in engines.items()}
        ours, *theirs = times = timing.take_turns(turns, rounds, _PAUSE_SECONDS).values()
        speed = min(timing.median_ratio(peer, ours) for peer in theirs)
        yield [work, *(f"{statistics.median(own):.1f}" for own in times), f"{speed:.2f}"]


def _speed_table(args: argparse.Namespace, compiled: Path) -> str:
    rows = []
    for name in args.models:
        for bits in args.bits:
            folder, gguf = decoders.quantised(name, bits), decoders.gguf_file(name, bits)
            heddle.compile(folder / "model.onnx", state="auto", last={"logits": 1}).save(compiled)
            for threads in args.threads:
                engines: list[Decoder] = [
                    generators.Heddle(compiled, threads),
                    generators.LlamaCpp(gguf, threads),
                    generators.GenAi(folder, threads),
                ]
                for row in _rows(dict(zip(_ENGINES, engines, strict=True)), args.rounds):
                    rows.append([name, str(bits), str(threads), *row])
                    print("|", *rows[-1], file=sys.stderr)
    header = ["Model", "Bits", "Threads", "Work", *(f"{name}, ms" for name in _ENGINES), "Speed"]
    return report.table(header, rows)


def _perplexities(path: Path) -> list[float]:
    """Heddle's and ONNX Runtime's."""
    tokens = np.array([_passage()[:1024]])
    inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    model = heddle.compile(path, state="auto")
    empty = {
        port.name: np.zeros([1, *(d if isinstance(d, int) else 0 for d in port.shape[1:])], "f")
        for port in model.states
        if port.shape
    }
    both = model(**inputs), onnxruntime.InferenceSession(path).run(["logits"], inputs | empty)[0]
    logs = (scipy.special.log_softmax(logits[0, :-1], -1) for logits in both)
    return [float(np.exp(-np.take_along_axis(x, tokens.T[1:], -1).mean())) for x in logs]


def _check_greedy_text() -> None:
    import transformers

    pipeline = transformers.pipeline("text-generation", decoders.SMOLLM2, dtype="float32")
    [answer] = pipeline(_CHAT, max_new_tokens=64, do_sample=False, return_full_text=False)
    ours = "".join(heddle.generate(decoders.float32("smollm2"), _CHAT, max_new_tokens=64))
    if ours != answer["generated_text"]:
        sys.exit(f"Heddle writes {ours!r}, but Transformers {answer['generated_text']!r}")


def _accuracy() -> Iterator[str]:
    _check_greedy_text()
    yield "In float32, SmolLM2's 64 greedy tokens are those of Transformers."
    for bits in (4, 8):
        ours, theirs = _perplexities(decoders.quantised("smollm2", bits) / "model.onnx")
        yield f"With {bits} bits its perplexity is {ours:.2f}, and ONNX Runtime's {theirs:.2f}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run generation", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="*", choices=decoders.NAMES, default=decoders.NAMES)
    add("--bits", nargs="+", type=int, choices=[4, 8], default=[4, 8])
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--rounds", type=int, choices=range(1, 16), default=3, metavar="N", help="default: 3")
    add("--no-checks", action="store_true", help="leave out the greedy text and the perplexity")
    add("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = _speed_table(args, Path(scratch) / "model.heddle")
    notes = [] if args.no_checks else _accuracy()
    section = "\n".join([table, "", f"{report.cpu_name()}.", *notes])
    print(section)
    if args.write_docs:
        report.write_docs({"generation": section})


if __name__ == "__main__":
    main()
