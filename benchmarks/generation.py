"""Times SmolLM2's decoding beside ONNX Runtime and OpenVINO, and checks its greedy tokens."""

import argparse
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import heddle
import tokenizers

from benchmarks import decoders, generators, report, timing
from benchmarks.generators import Decoder, Text

LENGTHS = (32, 900)
_ROUNDS, _STEPS = 5, 6
_PAUSE_SECONDS = 0.1  # Lets the threads of the previous engine stop spinning.
_GREEDY_TOKENS = 64
_PROMPT = "<|im_start|>user\nExplain how a loom weaves cloth.<|im_end|>\n<|im_start|>assistant\n"

HEDDLE = "Heddle"
PEERS = ("ONNX Runtime", "OpenVINO")
ROUNDING_PEERS = tuple(f"{peer}, int8" for peer in PEERS)

Loaders = Mapping[str, Callable[[int], Decoder]]  # Each takes a number of threads.


def _loaders(weights: str, scratch: Path) -> Loaders:
    bind = functools.partial
    fused, standard = decoders.float32(), decoders.standard()
    rounding: Loaders = {}
    if weights == "4-bit":
        fused, standard = decoders.four_bit(fused), decoders.four_bit(standard)
        rounding = {
            ROUNDING_PEERS[0]: bind(generators.OnnxRuntime, decoders.int8_activations(fused)),
            ROUNDING_PEERS[1]: bind(generators.OpenVino, standard, int8_activations=True),
        }
    compiled = scratch / "model.heddle"
    heddle.compile(fused / "model.onnx", state=generators.STATE, cache=False).save(compiled)
    return {
        HEDDLE: bind(generators.Heddle, compiled),
        PEERS[0]: bind(generators.OnnxRuntime, fused),
        PEERS[1]: bind(generators.OpenVino, standard),
        **rounding,
    }


def _greedy(decoder: Decoder, prompt: list[int]) -> list[int]:
    text = Text(decoder)
    tokens = [text.extend(prompt)]
    while len(tokens) < _GREEDY_TOKENS:
        tokens.append(text.extend(tokens[-1:]))
    return tokens


def _turn(decoder: Decoder, tokens: list[int], length: int) -> timing.Timer:
    """Turns that go on with one text, so that `length` tokens are cached at the middle step."""
    text, start = Text(decoder), length - _ROUNDS * _STEPS // 2
    text.extend(tokens[: start - 1])
    text.extend(tokens[start - 1 : start])  # The first step may prepare for the rest.
    rest = iter(tokens[start:])

    def step() -> float:
        token, begin = next(rest), time.perf_counter()
        text.extend([token])
        return 1e3 * (time.perf_counter() - begin)

    return lambda: statistics.median(step() for _ in range(_STEPS))


def _cells(engines: Mapping[str, Decoder], tokens: list[int], length: int) -> list[str]:
    turns = {name: _turn(decoder, tokens, length) for name, decoder in engines.items()}
    times = timing.take_turns(turns, _ROUNDS, _PAUSE_SECONDS)
    ratio = min(timing.median_ratio(times[peer], times[HEDDLE]) for peer in PEERS)
    medians = {name: f"{statistics.median(values):.2f}" for name, values in times.items()}
    return [
        *(medians[name] for name in (HEDDLE, *PEERS)),
        f"{ratio:.2f}",
        *(medians.get(name, "") for name in ROUNDING_PEERS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run generation", description=__doc__)
    choices = ["float32", "4-bit"]
    parser.add_argument("--weights", nargs="+", choices=choices, default=choices)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()

    tokenizer = tokenizers.Tokenizer.from_file(str(decoders.float32() / "tokenizer.json"))
    prompt = tokenizer.encode(_PROMPT).ids
    passage = (prompt * generators.CAPACITY)[: generators.CAPACITY]
    rows, notes = [], []
    for weights in args.weights:
        with tempfile.TemporaryDirectory() as scratch:
            loaders = _loaders(weights, Path(scratch))
            for threads in args.threads:
                engines = {name: load(threads) for name, load in loaders.items()}
                for length in LENGTHS:
                    cells = _cells(engines, passage, length)
                    rows.append([weights, str(threads), str(length), *cells])
                    print(*rows[-1], file=sys.stderr)
            ours, theirs = (_greedy(engines[name], prompt) for name in (HEDDLE, PEERS[0]))
        if ours == theirs:
            notes.append(f"In {weights}, all {len(ours)} greedy tokens are ONNX Runtime's.")
        elif weights == "float32":
            sys.exit(f"Heddle's tokens are {ours}, but ONNX Runtime's are {theirs}")
        else:
            notes.append(f"In {weights}, the greedy tokens differ from ONNX Runtime's.")

    header = ["Weights", "Threads", "Cached", HEDDLE, *PEERS, "Ratio", *ROUNDING_PEERS]
    versions = report.identify_machine()["versions"]
    machine = ", ".join([report.cpu_name(), *(f"{peer} {versions[peer]}" for peer in PEERS)])
    section = "\n".join([report.table(header, rows), "", f"{machine}.", *notes])
    print(section)
    if args.write_docs:
        report.write_docs({"generation": section})


if __name__ == "__main__":
    main()
