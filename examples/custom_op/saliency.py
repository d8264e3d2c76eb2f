"""Draws saliency.svg: which pixels make the digit model surer of each digit.

Run it from the repository's root, after building //:heddle and //examples/custom_op:blur.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Floats: TypeAlias = npt.NDArray[np.float32]

DIGITS = Path("examples/digits")
PICTURE = Path("examples/custom_op/saliency.svg")
PIXEL = 8
TILE = 9 * PIXEL  # An image and a gap.
MARGIN = 100  # Room for the rows' titles.


def with_blur(model: onnx.ModelProto) -> onnx.ModelProto:
    """Puts the plugin's op ahead of the model. A node of another domain names it."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    result.graph.node[0].input[0] = "blurred"
    blur = helper.make_node("blur", ["image"], ["blurred"], domain="example", sigma=0.5)
    result.graph.node.insert(0, blur)
    result.opset_import.append(helper.make_opsetid("example", 1))
    return result


def saliency(model: onnx.ModelProto, images: Floats) -> Floats:
    """The gradient of the probability of digit i by image i."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        onnx.save(model, folder / "model.onnx")
        np.save(folder / "images.npy", images)
        np.save(folder / "heads.npy", np.eye(10, dtype=np.float32))
        command = [
            *("bazel-bin/heddle", "run", f"{folder}/model.onnx"),
            *("--plugin-path", "bazel-bin/examples/custom_op"),
            *("--wrt", "image"),
            *("--input", f"image={folder}/images.npy"),
            *("--input", f"probabilities_grad={folder}/heads.npy"),
            *("--output-dir", scratch),
        ]
        subprocess.run(command, check=True)
        gradient: Floats = np.load(folder / "output_1.npy")
        return gradient


def draw_row(row: int, title: str, images: Floats, positive: str) -> str:
    """Each image is scaled to its own largest magnitude. Negative values are blue."""
    parts = [f'<text x="4" y="{row * TILE + TILE // 2}">{title}</text>']
    for column, image in enumerate(images[:, 0]):
        corner = f"{MARGIN + column * TILE} {row * TILE + PIXEL // 2}"
        parts.append(f'<g transform="translate({corner}) scale({PIXEL})">')
        for (y, x), value in np.ndenumerate(image / np.abs(image).max()):
            if abs(value) >= 0.05:
                fill = positive if value > 0 else "#26b"
                parts.append(
                    f'<path d="M{x} {y}h1v1h-1" fill="{fill}" opacity="{abs(value):.1f}"/>'
                )
        parts.append('<path d="M0 0h8v8h-8z" fill="none" stroke="#ccc" stroke-width=".1"/></g>\n')
    return "".join(parts)


def main() -> None:
    model = onnx.load(DIGITS / "model.onnx")
    images = numpy_helper.to_array(onnx.load_tensor(DIGITS / "test_data_set_0/input_0.pb"))
    rows = [
        draw_row(0, "Image", images, "#000"),
        draw_row(1, "Saliency", saliency(model, images), "#c23"),
        draw_row(2, "Through blur", saliency(with_blur(model), images), "#c23"),
    ]
    PICTURE.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{MARGIN + 10 * TILE}" height="{3 * TILE}" '
        'font-family="sans-serif" font-size="13" shape-rendering="crispEdges">\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n{"".join(rows)}</svg>\n'
    )


if __name__ == "__main__":
    main()
