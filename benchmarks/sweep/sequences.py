"""Recurrent ops, control flow and signals."""

from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.case import Case, flags, integers, normal, weights


def _recurrent() -> Iterator[Case]:
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for width, batch, directions in ((32, 1, 1), (128, 1, 2), (256, 16, 1)):
            direction = "forward" if directions == 1 else "bidirectional"
            yield Case(
                f"{op} {width}, batch {batch}, {direction}",
                f'y = {op}<hidden_size={width}, direction="{direction}">(x, w, r, b)',
                x=normal(f"t{100 if batch == 1 else 20} n{batch} {width}"),
                w=weights(f"{directions} {gates * width} {width}"),
                r=weights(f"{directions} {gates * width} {width}"),
                b=weights(f"{directions} {2 * gates * width}"),
            )
    state = normal("1 n1 128")
    yield Case(
        "LSTM, one step",
        "y, yh, yc = LSTM<hidden_size=128>(x, w, r, , , h, c)",
        x=normal("t1 n1 128"),
        w=weights("1 512 128"),
        r=weights("1 512 128"),
        h=state,
        c=state,
    )


def _control() -> Iterator[Case]:
    yield Case(
        "Scan a decay",
        """last, y = Scan<num_scan_inputs=1, body = step (float[64] s, float[64] e)
               => (float[64] n, float[64] o) {
               d = Mul(s, k) n = Add(d, e) o = Identity(n) }>(z, x)""",
        x=normal("t500 64"),
        z=np.zeros(64, np.float32),
        k=0.9,
    )
    yield Case(
        "Loop a small layer",
        """y = Loop<body = step (int64 i, bool c, float[1,32] s) => (bool d, float[1,32] n) {
               p = MatMul(s, w) q = Add(p, x) n = Tanh(q) d = Identity(c) }>(count, go, x)""",
        x=normal("1 32"),
        count=integers("", 200, 201),
        go=True,
        w=weights("32 32"),
    )
    yield Case(
        "If",
        """y = If<then_branch = a () => (float[?,?] p) { p = Relu(x) },
                  else_branch = b () => (float[?,?] q) { q = Neg(x) }>(c)""",
        x=normal("m128 k768"),
        c=flags(""),
    )
    nodes = "s = SplitToSequence(x) y = ConcatFromSequence<axis=1>(s)"
    yield Case("A sequence of rows", nodes, x=normal("m64 768"))


def _signals() -> Iterator[Case]:
    for length in (400, 512):
        nodes = "w = HannWindow(l) y = STFT(x, h, w, l)"
        yield Case(f"STFT {length}", nodes, x=normal("n1 t8000 1"), h=160, l=length)
    yield Case("DFT", "y = DFT(x)", x=normal("m32 1024 2"))
    yield Case("DFT, one-sided", "y = DFT<onesided=1>(x)", x=normal("m32 1024 1"))


def cases() -> Iterator[Case]:
    for family in (_recurrent, _control, _signals):
        yield from family()
