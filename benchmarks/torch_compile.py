"""Checks `torch.compile` with Heddle against eager PyTorch, and times it beside Inductor.

No op may be left to PyTorch. Both back ends have their defaults, start with an empty cache, and
have compiled a tiny function before, so a first call does not pay for their imports.
"""

import argparse
import copy
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import timm
import torch
from heddle._torch.backend import backend  # The build's folder has no entry points.

from benchmarks import networks, report, samples, stopwatch, tolerance


def _timm(name: str, **options: Any) -> networks.Network:
    torch.manual_seed(0)
    module = timm.create_model(name, **options)
    networks.calibrate(module, torch.from_numpy(samples.photographs(4)))
    return networks.Network(module, ["logits"], [{"image": samples.photographs(1)}])


_SHARED = ("resnet50", "mobilenetv2", "minilm", "bert", "vit", "gpt2", "whisper-tiny", "t5-small")
BUILDERS = {name: networks.BUILDERS[name] for name in _SHARED} | {
    "efficientnet-b0": lambda: _timm("efficientnet_b0"),
    "convnext-tiny": lambda: _timm("convnext_tiny", ls_init_value=1.0),
}

COMPILERS: dict[str, Callable[[Any], Any]] = {
    "heddle": functools.partial(torch.compile, backend=backend, options={"fallback": False}),
    "inductor": torch.compile,
}

_ROUNDS = 5


def measure(name: str, rival: str) -> tuple[float, float, float, float]:
    """Gives Heddle's error over the tolerance, its gain in speed, and both first calls' seconds."""
    network = BUILDERS[name]()
    module, inputs = network.module.eval(), network.data_sets[-1]
    torch.compiler.reset()
    # The rival gets a copy, since Heddle takes a weight that it has been given to have changed.
    copied = copy.deepcopy(module)
    engines = COMPILERS["heddle"](module), COMPILERS.get(rival, lambda eager: eager)(copied)
    calls = [functools.partial(networks.run, engine, inputs) for engine in engines]
    first = [stopwatch.median_ms(call, 0) / 1e3 for call in calls]
    error = tolerance.check(calls[0](), networks.run(copied, inputs))

    gains = []
    for _ in range(_ROUNDS):
        times = []
        for call in calls:
            time.sleep(0.05)  # The other engine's threads stop spinning.
            times.append(min(stopwatch.repeat(call, 0.3)))
        gains.append(times[1] / times[0])
    return error, statistics.median(gains), first[0], first[1]


def training_losses(compile: Callable[[Any], Any]) -> list[float]:
    """MiniLM, with its dropout, learns to make one feature of its output 1."""
    network = BUILDERS["minilm"]()
    inputs = [torch.from_numpy(array) for array in network.data_sets[-1].values()]
    optimizer = torch.optim.AdamW(network.module.parameters(), 1e-4)
    model = compile(network.module.train())
    torch.manual_seed(0)
    losses = []
    for _ in range(5):
        optimizer.zero_grad()
        states, pooled = model(*inputs)
        loss = (states[..., 0] - 1).square().mean() + pooled.square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def check_training() -> None:
    ours = training_losses(functools.partial(torch.compile, backend=backend))
    eager = training_losses(lambda module: module)
    for label, losses in ("Heddle", ours), ("eager", eager):
        print(f"MiniLM's losses, {label}:", *(f"{loss:.6f}" for loss in losses))
    torch.testing.assert_close(ours, eager, rtol=tolerance.RTOL, atol=0)


def compare(names: list[str], rival: str) -> None:
    for compile in COMPILERS["heddle"], COMPILERS.get(rival, lambda eager: eager):
        compile(lambda x: x.sin() + 1)(torch.ones(64))
    rows, gains, starts = [], [], []
    for name in names:
        error, gain, ours, theirs = measure(name, rival)
        gains.append(gain)
        starts.append(theirs / ours)
        rows.append([name, f"{error:.2f}", f"{gain:.2f}", f"{ours:.1f}", f"{theirs:.1f}"])
        print(*rows[-1], flush=True)
    header = ["Model", "Error / tolerance", f"Speed / {rival}", "First call (s)", f"{rival} (s)"]
    print(report.table(header, rows))
    print(f"Speed: {statistics.geometric_mean(gains):.2f} times {rival}'s")
    print(f"First call: {statistics.geometric_mean(starts):.2f} times as quick")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run torch", description=__doc__)
    parts = [*BUILDERS, "training"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rival", choices=["inductor", "eager"], default="inductor")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        if names := [name for name in args.only if name in BUILDERS]:
            compare(names, args.rival)
        if "training" in args.only:
            check_training()


if __name__ == "__main__":
    main()
