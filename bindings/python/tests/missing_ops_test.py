"""Checks the docs' list of ONNX Runtime's ops that Heddle lacks. As a program, it updates that."""

import re
import textwrap
from pathlib import Path

import onnxruntime
from onnxruntime.capi import _pybind_state

PAGE = Path(__file__).parents[3] / "docs/onnx.md"
LIST = re.compile(r"(?<=<!-- missing -->\n\n).*?(?=\n\n<!-- end -->)", re.DOTALL)


def comparison(page):
    # The importer's own test keeps that paragraph true.
    supported = set(re.findall(r"[\w.]+", page.split("## Supported ops\n\n")[1].split("\n\n")[0]))
    theirs = {
        f"{kernel.domain}.{kernel.op_name}".lstrip(".")
        for kernel in _pybind_state.get_all_opkernel_def()
        if kernel.provider == "CPUExecutionProvider"
    }
    missing = sorted(theirs - supported)
    return textwrap.fill(
        f"Of the {len(theirs)} ops that ONNX Runtime {onnxruntime.__version__} has CPU kernels "
        f"for, Heddle lacks {len(missing)}: {', '.join(missing)}.",
        width=100,
    )


def test_the_page_lists_exactly_the_missing_ops():
    page = PAGE.read_text()
    assert LIST.search(page)[0] == comparison(page), f"Update it with: python {__file__}"


if __name__ == "__main__":
    page = PAGE.read_text()
    PAGE.write_text(LIST.sub(comparison(page), page))
