"""The benchmark models as ONNX Runtime's tools quantise them, or convert them to float16."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from benchmarks import models, peers
from benchmarks.cases import Case, cached_folder
from benchmarks.tensors import Tensors

# Photographs that scikit-image bundles.
_CALIBRATION_PHOTOGRAPHS = ("astronaut", "rocket", "hubble_deep_field", "immunohistochemistry")
_UNSEEN_PHOTOGRAPHS = ("chelsea", "coffee")
_TOKENIZERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
}


def _calibration(case: Case) -> Sequence[Tensors]:
    if "image" not in case.inputs():
        return [case.inputs(data_set) for data_set in case.data_sets()]
    return _photographs(case, _CALIBRATION_PHOTOGRAPHS)


def _photographs(case: Case, names: Sequence[str]) -> list[Tensors]:
    from benchmarks import samples

    [(port, image)] = case.inputs().items()
    return [{port: samples.photograph(name, image.shape[2:])} for name in names]


def _prepared(case: Case) -> onnx.ModelProto:
    """The model without the exporter's notes of shapes, which the tools infer anew."""
    model = onnx.load(case.model)
    del model.graph.value_info[:]
    return model


def _static(
    case: Case, path: Path, form: str, activations: str, ops: Sequence[str] | None = None
) -> None:
    from onnxruntime import quantization

    batches = iter(_calibration(case))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc,unused-ignore]
        def get_next(self) -> Tensors | None:
            return next(batches, None)

    quantization.quantize_static(
        _prepared(case),
        path,
        Reader(),
        quant_format=quantization.QuantFormat[form],
        op_types_to_quantize=ops,
        per_channel=True,
        activation_type=quantization.QuantType[activations],
    )


def _dynamic(case: Case, path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(_prepared(case), path, per_channel=True)


def _four_bit_weights(case: Case, path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(_prepared(case), block_size=32, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def _float16(case: Case, path: Path) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(_prepared(case))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.topological_sort()
    onnx.save(model.model, path)


@dataclasses.dataclass(frozen=True)
class Recipe:
    original: str  # One of models.NAMES.
    convert: Callable[[Case, Path], None]


RECIPES = {
    **{
        f"{name}-qdq": Recipe(name, functools.partial(_static, form="QDQ", activations="QUInt8"))
        for name in ("resnet50", "mobilenetv2", "regnet-y", "inception-v3")
    },
    "resnet50-qoperator": Recipe(
        "resnet50", functools.partial(_static, form="QOperator", activations="QUInt8")
    ),
    "minilm-int8-dynamic": Recipe("minilm", _dynamic),
    "bert-int8-dynamic": Recipe("bert", _dynamic),
    # Only the products, since eight bits cannot hold attention's scores together with its mask.
    "minilm-qdq": Recipe(
        "minilm",
        functools.partial(_static, form="QDQ", activations="QInt8", ops=["MatMul", "Gemm"]),
    ),
    "minilm-int4": Recipe("minilm", _four_bit_weights),
    "minilm-float16": Recipe("minilm", _float16),
    "resnet50-float16": Recipe("resnet50", _float16),
}


def get(name: str) -> Case:
    """Returns a cached model, making it on first use. It has the inputs of its original."""

    def make(folder: Path) -> None:
        recipe, case = RECIPES[name], Case(folder)
        original = models.get(recipe.original)
        recipe.convert(original, case.model)
        reference = peers.load_onnxruntime_without_saturation(case.model)
        for data_set in original.data_sets():
            inputs, names = original.inputs(data_set), original.outputs(data_set)
            case.write(data_set, inputs, dict(zip(names, reference(inputs), strict=True)))

    return Case(cached_folder(name, make))


def unseen(original: str) -> Case:
    """Real inputs that took no part in calibration, and a float32 model's outputs for them."""

    def make(folder: Path) -> None:
        from benchmarks import samples

        source = models.get(original)
        if original in _TOKENIZERS:
            rows = [samples.sentences(_TOKENIZERS[original], [text]) for text in samples.SENTENCES]
            data_sets = [
                {name: np.pad(x, ((0, 0), (0, samples.TOKENS - x.size))) for name, x in row.items()}
                for row in rows
            ]
        elif "input_ids" in source.inputs():
            data_sets = [source.inputs(data_set) for data_set in source.data_sets()]
        else:
            data_sets = _photographs(source, _UNSEEN_PHOTOGRAPHS)
        reference = peers.load_onnxruntime(source.model)
        for index, inputs in enumerate(data_sets):
            outputs = dict(zip(source.outputs(), reference(inputs), strict=True))
            Case(folder).write(index, inputs, outputs)

    return Case(cached_folder(f"{original}-unseen", make))
