"""Language models in the forms in which they are deployed."""

import json
import shutil
import sys
from pathlib import Path

import onnx

from benchmarks.cases import cached_folder
from benchmarks.commands import output_of

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = ("smollm2", "llama-1b")
BLOCK_SIZE = 32  # The weights that share a scale, as in llama.cpp and ONNX Runtime GenAI.


def original(name: str) -> Path:
    """The folder for Transformers. The larger has Llama 3.2 1B's layers, and seeded weights."""
    from huggingface_hub import snapshot_download

    small = Path(snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "*.safetensors"]))

    def seed(folder: Path) -> None:
        import torch
        import transformers

        widths = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
        heads = {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 64}
        torch.manual_seed(0)
        config = transformers.AutoConfig.from_pretrained(small, **widths, **heads)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        for file in small.glob("tokenizer*"):
            shutil.copyfile(file, folder / file.name)

    return small if name == "smollm2" else cached_folder(f"{name}-original", seed)


def float32(name: str) -> Path:
    """What ONNX Runtime GenAI's builder makes. Its attention is GroupQueryAttention."""

    def build(folder: Path) -> None:
        output_of(
            *(sys.executable, "-m", "onnxruntime_genai.models.builder"),
            *("-i", original(name), "-o", folder, "-c", folder.parent / "builder"),
            *("-p", "fp32", "-e", "cpu", "--extra_options", "hf_token=false"),
        )

    return cached_folder(f"{name}-f32", build)


def _untie_head(graph: onnx.GraphProto) -> None:
    """The quantiser passes over a head whose weight is the embedding, transposed by a node."""
    head = next(node for node in graph.node if "logits" in node.output)
    for node in [node for node in graph.node if head.input[1] in node.output]:
        embedding = next(weight for weight in graph.initializer if weight.name == node.input[0])
        transposed = onnx.numpy_helper.to_array(embedding).T
        graph.initializer.append(onnx.numpy_helper.from_array(transposed, head.input[1]))
        graph.node.remove(node)


def quantised(name: str, bits: int) -> Path:
    """Every weight product is MatMulNBits, the head included, and may round its activations."""

    def quantise(folder: Path) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        source = float32(name)
        model = onnx.load(source / "model.onnx")
        _untie_head(model.graph)
        quantiser = MatMulNBitsQuantizer(
            model, bits=bits, block_size=BLOCK_SIZE, is_symmetric=True, accuracy_level=4
        )
        quantiser.process()
        quantiser.model.save_model_to_file(str(folder / "model.onnx"), True)
        for file in source.iterdir():
            if not file.name.startswith("model.onnx"):
                shutil.copy(file, folder)

    return cached_folder(f"{name}-int{bits}", quantise)


_GGUF_LAYER = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}


def gguf_file(name: str, bits: int) -> Path:
    """The same weights as Q4_0 or Q8_0, for llama.cpp. It has no tokenizer."""

    def convert(folder: Path) -> None:
        import gguf
        from safetensors.torch import load_file

        source = original(name)
        config = json.loads((source / "config.json").read_bytes())
        weights = load_file(source / "model.safetensors")
        writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
        writer.add_tokenizer_model("none")
        writer.add_vocab_size(config["vocab_size"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])

        # A head of its own can be repacked, which an embedding cannot.
        names = {"token_embd": "embed_tokens", "output": "embed_tokens", "output_norm": "norm"}
        for i in range(config["num_hidden_layers"]):
            names |= {f"blk.{i}.{own}": f"layers.{i}.{key}" for own, key in _GGUF_LAYER.items()}
        kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
        features = config["hidden_size"] // config["num_attention_heads"]
        for own, key in names.items():
            weight = weights[f"model.{key}.weight"].float().numpy()
            if own.endswith(("attn_q", "attn_k")):  # llama.cpp rotates neighbouring features.
                halves = weight.reshape(-1, 2, features // 2, weight.shape[1])
                weight = halves.swapaxes(1, 2).reshape(weight.shape)
            if weight.ndim == 1:
                writer.add_tensor(f"{own}.weight", weight)
            else:
                writer.add_tensor(f"{own}.weight", gguf.quantize(weight, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    return cached_folder(f"{name}-q{bits}-gguf", convert) / "model.gguf"
