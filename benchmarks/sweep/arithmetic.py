"""Element-wise ops, in each type and with each kind of broadcasting."""

from collections.abc import Iterator

import numpy as np
import onnx

from benchmarks.sweep.case import Case, fixed, flags, integers, normal, uniform, weights

_TOKENS = "n1 t128 768"
_IMAGE = "n1 64 h56 w56"
_STATIC = "64 1024"


def _functions() -> Iterator[Case]:
    anywhere = """Abs Neg Ceil Floor Round Sign Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Relu
        LeakyRelu Elu Selu Celu Sigmoid HardSigmoid HardSwish Softplus Softsign Mish Gelu Shrink
        ThresholdedRelu Reciprocal IsNaN IsInf"""
    for op in anywhere.split():
        yield Case(op, f"y = {op}(x)", x=normal(_STATIC))
    for op in ("Asin", "Acos", "Atanh"):
        yield Case(op, f"y = {op}(x)", x=uniform(_STATIC, -0.99, 0.99))
    for op in ("Log", "Sqrt", "Acosh"):
        yield Case(op, f"y = {op}(x)", x=uniform(_STATIC, 1, 100))
    yield Case("Sin of large numbers", "y = Sin(x)", x=uniform(_STATIC, 0, 1e5))
    for op in ("Exp", "Tanh", "Sigmoid", "Sin", "Cos", "Relu"):
        yield Case(f"{op} f64", f"y = {op}(x)", x=normal(_STATIC, np.float64))
    for op in ("Log", "Sqrt"):
        yield Case(f"{op} f64", f"y = {op}(x)", x=uniform(_STATIC, 1, 100, np.float64))
    for op in ("Tanh", "Relu", "Sigmoid"):
        yield Case(f"{op} f16", f"y = {op}(x)", x=normal(_STATIC, np.float16))
    yield Case("Gelu by tanh", 'y = Gelu<approximate="tanh">(x)', x=normal(_TOKENS))
    yield Case("SiLU", "s = Sigmoid(x) y = Mul(x, s)", x=normal(_IMAGE))
    yield Case("Clip", "y = Clip(x, a, b)", x=normal(_IMAGE), a=0.0, b=6.0)
    yield Case("PRelu", "y = PRelu(x, a)", x=normal(_IMAGE), a=weights("64 1 1"))
    snake = "a = Mul(x, k) s = Sin(a) q = Pow(s, two) d = Div(q, k) y = Add(x, d)"
    rates = fixed(uniform("1 128 1", 0.5, 2))
    yield Case("Snake", snake, x=normal("1 128 t2000"), k=rates, two=2.0)
    positive = uniform(_STATIC, 0.1, 4)
    for power in (2.0, 3.0, 0.5, 1.5, -2.0):
        yield Case(f"Pow {power}", "y = Pow(x, p)", x=positive, p=power)
    yield Case("Pow of tensors", "y = Pow(x, p)", x=positive, p=normal(_STATIC))
    wide = uniform(_STATIC, 0.1, 4, np.float64)
    yield Case("Pow f64", "y = Pow(x, p)", x=wide, p=normal(_STATIC, np.float64))
    yield Case("Pow by integer", "y = Pow(x, p)", x=positive, p=5)
    yield Case("Mod of floats", "y = Mod<fmod=1>(x, d)", x=normal(_STATIC, scale=50), d=positive)
    yield Case("Mod f64", "y = Mod<fmod=1>(x, d)", x=normal(_STATIC, np.float64, 50), d=wide)


def _broadcasts() -> Iterator[Case]:
    pairs = {
        "alike": (_TOKENS, _TOKENS),
        "a row": (_TOKENS, "768"),
        "a column": (_TOKENS, "n1 t128 1"),
        "a scalar": (_TOKENS, ""),
        "by channel": (_IMAGE, "n1 64 1 1"),
        "by pixel": (_IMAGE, "n1 1 h56 w56"),
        "outer": ("m256 1", "1 k256"),
        "a mask": ("n2 12 t64 t64", "n2 1 1 t64"),
        "three channels last": ("n1 h224 w224 3", "3"),
        "pairs": ("m20000 2", "m20000 1"),
        "unrelated names": ("a4 b64 c256", "d4 e64 f256"),
    }
    for name, (a, b) in pairs.items():
        yield Case(f"Add {name}", "y = Add(a, b)", a=normal(a), b=normal(b))
    for op in ("Sub", "Mul", "Div", "Min", "Max", "Greater", "Equal"):
        yield Case(op, f"y = {op}(a, b)", a=normal(_STATIC), b=normal(_STATIC))
    four = dict.fromkeys("abcd", normal(_TOKENS))
    for op in ("Sum", "Mean"):
        yield Case(f"{op} of four", f"y = {op}(a, b, c, d)", **four)
    yield Case("Where", "y = Where(c, a, b)", c=flags(_TOKENS), a=normal(_TOKENS), b=0.0)
    scores = normal("n2 12 t64 t64")
    yield Case("Where by mask", "y = Where(c, a, b)", c=flags("t64 t64"), a=scores, b=-1e4)


def _integers() -> Iterator[Case]:
    for dtype in (np.int32, np.int64):
        a, b = integers(_STATIC, -1000, 1000, dtype), integers(_STATIC, 1, 50, dtype)
        for op in ("Add", "Mul", "Div", "Mod", "Max", "Less", "BitwiseAnd"):
            yield Case(f"{op} {dtype.__name__}", f"y = {op}(a, b)", a=a, b=b)
        yield Case(f"Div {dtype.__name__} by 7", "y = Div(a, b)", a=a, b=dtype(7))
        yield Case(f"Mod {dtype.__name__} by 7", "y = Mod(a, b)", a=a, b=dtype(7))
    small = integers(_STATIC, 0, 8, np.uint8)
    yield Case("BitShift", 'y = BitShift<direction="LEFT">(a, b)', a=small, b=small)
    yield Case("Add uint8", "y = Add(a, b)", a=small, b=small)
    for op in ("And", "Xor"):
        yield Case(op, f"y = {op}(a, b)", a=flags("m256 k1024"), b=flags("m256 k1024"))
    yield Case("Not", "y = Not(a)", a=flags("m256 k1024"))


def _conversions() -> Iterator[Case]:
    pairs = """float32:float16 float16:float32 float32:int32 float32:int64 int64:float32
        float32:bool uint8:float32 float32:uint8 float32:float64 float64:float32 int64:int32
        bool:float32 int32:int64 float64:int64"""
    for source, result in (pair.split(":") for pair in pairs.split()):
        to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(result))
        x = uniform("128 1024", 0, 100, source)
        yield Case(f"Cast {source} to {result}", f"y = Cast<to={to}>(x)", x=x)
    # Powers of two leave no doubt about how a quotient rounds.
    one = {"s": 2.0**-5, "z": np.uint8(128)}
    each = {"s": np.full(64, 2.0**-5, np.float32), "z": np.zeros(64, np.uint8)}
    for name, scales in {"": one, " by channel": each}.items():
        x = normal(_IMAGE)
        yield Case(f"QuantizeLinear{name}", "y = QuantizeLinear(x, s, z)", x=x, **scales)
        x = integers(_IMAGE, 0, 256, np.uint8)
        yield Case(f"DequantizeLinear{name}", "y = DequantizeLinear(x, s, z)", x=x, **scales)
    whole = integers(_TOKENS, -128, 128, np.float32)
    yield Case("DynamicQuantizeLinear", "y, ys, yz = DynamicQuantizeLinear(x)", x=whole)
    yield Case(
        "Prepare an image",
        "f = Cast<to=1>(x) c = Sub(f, m) s = Div(c, d) y = Transpose<perm=[0,3,1,2]>(s)",
        x=integers("n1 h224 w224 3", 0, 256, np.uint8),
        m=[124.0, 116.0, 104.0],
        d=[58.0, 57.0, 57.5],
    )


def cases() -> Iterator[Case]:
    for family in (_functions, _broadcasts, _integers, _conversions):
        yield from family()
