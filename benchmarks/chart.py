"""Draws Heddle's speed against the faster peer."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks import report
from benchmarks.parts import Record
from benchmarks.speed import Speed, speeds

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")  # Told apart by the colour-blind too.
_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "heddle",  # The same results give the same file.
}


def _draw_part(axes: Axes, part: Speed, records: list[Record]) -> None:
    labels = list(dict.fromkeys(map(part.label, records)))
    thread_counts = sorted({record["threads"] for record in records})
    height = 0.8 / len(thread_counts)
    for index, (threads, colour) in enumerate(zip(thread_counts, itertools.cycle(_COLOURS))):
        own = [record for record in records if record["threads"] == threads]
        rows = [labels.index(part.label(record)) - 0.4 + (index + 0.5) * height for record in own]
        low, middle, high = np.transpose([np.quantile(speeds(r), [0.25, 0.5, 0.75]) for r in own])
        label = report.count(threads, "thread")
        axes.barh(rows, middle - 1, height, left=1, color=colour, label=label)
        axes.hlines(rows, low, high, color="black", linewidth=0.8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_title(part.title, loc="left", fontsize="medium", fontweight="bold")
    axes.tick_params(length=0)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    axes.use_sticky_edges = False
    axes.set_frame_on(False)


def draw(parts: Sequence[tuple[Speed, list[Record]]], file: Path) -> None:
    heights = [len(set(map(part.label, records))) for part, records in parts]
    with matplotlib.rc_context(_STYLE):
        figure = Figure((7.5, 0.9 + 0.24 * sum(heights) + 0.3 * len(parts)), layout="constrained")
        panels = figure.subplots(len(parts), sharex=True, squeeze=False, height_ratios=heights)
        for axes, (part, records) in zip(panels.flat, parts, strict=True):
            _draw_part(axes, part, records)
        axes.set_xlabel(
            "Heddle's speed over the faster of ONNX Runtime and OpenVINO. Left of 1 is a loss.\n"
            "Bars end at the median of the rounds, and lines span their middle half."
        )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
        figure.savefig(file, metadata={"Date": None, "Creator": None})
