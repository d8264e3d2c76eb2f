"""SmolLM2 as a decoder with a key-value cache, in the forms in which it is deployed."""

import shutil
import sys
from pathlib import Path

import onnx

from benchmarks.cases import cached_folder
from benchmarks.commands import output_of

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK_SIZE = 32  # The weights that share a scale. It is ONNX Runtime GenAI's default.


def float32() -> Path:
    """What ONNX Runtime GenAI's builder makes. Its attention is GroupQueryAttention."""

    def build(folder: Path) -> None:
        from huggingface_hub import snapshot_download

        source = snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        scratch = folder.parent / "builder"
        output_of(
            *(sys.executable, "-m", "onnxruntime_genai.models.builder"),
            *("-i", source, "-o", folder, "-c", scratch, "-p", "fp32", "-e", "cpu"),
            *("--extra_options", "hf_token=false"),
        )

    return cached_folder("smollm2-f32", build)


def standard() -> Path:
    """PyTorch's export in float32, with Concat for the cache and ONNX's own Attention op."""

    def export(folder: Path) -> None:
        from benchmarks import dynamic_networks

        network = dynamic_networks.cached_decoder(SMOLLM2)
        network.export(folder / "model.onnx", dynamo=True, opset=23)

    return cached_folder("smollm2-standard", export)


def _untie_head(graph: onnx.GraphProto) -> None:
    """The quantiser passes over a head whose weight is the embedding, transposed by a node."""
    head = next(node for node in graph.node if "logits" in node.output)
    for node in [node for node in graph.node if head.input[1] in node.output]:
        embedding = next(weight for weight in graph.initializer if weight.name == node.input[0])
        transposed = onnx.numpy_helper.to_array(embedding).T
        graph.initializer.append(onnx.numpy_helper.from_array(transposed, head.input[1]))
        graph.node.remove(node)


def four_bit(source: Path) -> Path:
    """A model with every weight product as MatMulNBits, the output head included."""

    def quantise(folder: Path) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        model = onnx.load(source / "model.onnx")
        _untie_head(model.graph)
        quantiser = MatMulNBitsQuantizer(model, bits=4, block_size=BLOCK_SIZE, is_symmetric=True)
        quantiser.process()
        quantiser.model.save_model_to_file(str(folder / "model.onnx"), True)
        for tokenizer in source.glob("tokenizer.json"):
            shutil.copy(tokenizer, folder)

    return cached_folder(f"{source.name.removesuffix('-f32')}-q4", quantise)


def int8_activations(source: Path) -> Path:
    """A 4-bit model that lets ONNX Runtime round the other factor to 8 bits."""

    def relax(folder: Path) -> None:
        model = onnx.load(source / "model.onnx")
        for node in model.graph.node:
            if node.op_type == "MatMulNBits":
                node.attribute.append(onnx.helper.make_attribute("accuracy_level", 4))
        onnx.save(model, folder / "model.onnx")

    return cached_folder(f"{source.name}-int8", relax)
