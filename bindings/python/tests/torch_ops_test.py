"""Each converter of frontends/aten beside eager PyTorch. No op may be left to PyTorch."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

INF = math.inf


@pytest.fixture(autouse=True)
def afresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **arguments):
    options = {"fallback": False}
    return torch.compile(function, backend="heddle", fullgraph=True, options=options, **arguments)


def check(function, *inputs, **arguments):
    got, expected = compiled(function, **arguments)(*inputs), function(*inputs)
    assert_close(dict(enumerate(got)), dict(enumerate(expected)), equal_nan=True)


def check_gradients(function, *inputs, **arguments):
    inputs = [x.double().requires_grad_() for x in inputs]

    def run(f):
        outputs = f(*inputs)
        heads = [torch.arange(y.numel(), dtype=y.dtype).cos().view(y.shape) for y in outputs]
        return outputs, torch.autograd.grad(outputs, inputs, heads)

    assert_close(run(compiled(function, **arguments)), run(function))


UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp exp2 expm1 floor isinf isnan
    log log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan
    tanh trunc"""
BINARY = """add sub mul div fmod remainder maximum minimum eq ne lt le gt ge logical_and logical_or
    logical_xor floor_divide"""
EDGES = [-INF, -7.5, -2.0, -0.5, 0.0, 0.1, 1.0, 2.5, 3.0, INF, math.nan]


@pytest.mark.parametrize("x", [torch.tensor(EDGES), torch.arange(-3, 4)], ids=["float", "int"])
def test_unary(x):
    functions = [getattr(torch, name) for name in UNARY.split()]
    check(lambda x: [f(x) for f in functions], x)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (torch.tensor(EDGES), torch.tensor(EDGES)),
        (torch.arange(-7, 8, dtype=torch.int32), torch.tensor([-3, -1, 2, 7])),
        (torch.arange(-7, 8), torch.tensor([-2.5, 3.0], dtype=torch.bfloat16)),
    ],
    ids=["float", "int", "mixed"],
)
def test_binary(a, b):
    functions = [getattr(torch, name) for name in BINARY.split()]
    check(lambda a, b: [f(a, b) for f in functions], a[:, None], b)


def test_numbers_as_operands():
    def f(x, n, flags, half):
        return (
            *(2 - x, x.add(n, alpha=3), x // 0.1, n / 2, n.div(-2, rounding_mode="trunc"), n % -3),
            *(x**2, x**3, x**0.5, x**-0.5, x**1.7, 2**x, x**x, n**5, n < 1.5, half == 0.1),
            *(n & 6, n | 1, n ^ n.flip(0), ~n, n + 2**62, flags + flags, flags * x, ~flags),
            *(flags > flags.flip(0), x.clamp(0, 1), x.clamp(max=n), torch.where(flags, x, -INF)),
            *(x.int(), x.bool(), (x * 100).to(torch.uint8), x.half(), flags.float()),
        )

    x, n = torch.tensor([-1.5, 0.0, 1.0, 2.7]), torch.tensor([-3, 0, 1, 4])
    check(f, x, n, x > 0, torch.tensor([0.1, 0.2]).half())


def test_activations():
    functions = [F.elu, F.selu, F.gelu, F.silu, F.relu6, F.leaky_relu, F.hardswish, F.softplus]
    check_gradients(
        lambda x: [F.gelu(x, approximate="tanh"), *(f(x) for f in functions)], torch.randn(40) * 4
    )


def test_reductions():
    def f(x, n):
        return (
            *(x.sum(), x.sum((2, 0), keepdim=True), x.mean(-1), x.prod(1), x.amax((0, 1)), x.min()),
            *(*x.max(1), *x.min(-1, keepdim=True), x.argmax(), x.argmin(0), n.argmax(1)),
            *(x.var(1), x.std((0, 2), correction=0), *torch.var_mean(x), x.logsumexp(1)),
            *(n.sum(0), (n > 1).sum(), n.any(1), (n > 0).all(), n.cumsum(1), x.cumprod(0)),
            *(x.softmax(1), x.log_softmax(-1), x[0, 0, 0].sum(0), x[:0].sum(0), x.norm(dim=1)),
        )

    x = torch.randn(2, 3, 4)
    x[1, 1, 2] = math.nan
    check(f, x, torch.tensor([[0, 2, 2], [0, 0, 0]], dtype=torch.int32))


def shapes(x):
    patched = x.clone()
    patched[:, 1::2] = x[:, :1] * 2
    patched[-1] += 1
    views = (
        *(x.permute(2, 0, 1), x.reshape(-1, x.shape[2]), x[-1, 1:-1, ::2], x[:, -9:99], x[:, 3:1]),
        *(x[:, None].expand(-1, 2, -1, -1), *x.split([1, x.shape[1] - 1], 1), x.diagonal(1, 2, 1)),
        x.unfold(1, 2, 2),
    )
    return (
        *(view * 2 for view in views),
        *(patched, x.flip(0, -1), x.repeat(2, 1, 2, 1), torch.cat([x, x[:, :2]], 1), x.roll(1, 1)),
        *(F.pad(x, (1, -1, 0, 2), value=3), F.pad(x, (2, 1), "reflect"), x.tril()),
        x + torch.arange(x.shape[2]) / x.shape[1] ** 0.5 + torch.full_like(x, x.shape[0]),
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_shapes(dynamic):
    check(shapes, torch.randn(3, 5, 4), dynamic=dynamic)


def test_gradients_of_shapes():
    check_gradients(shapes, torch.randn(3, 5, 4))


def test_indexing():
    rows, columns = torch.tensor([[2], [-1], [0]]), torch.tensor([1, 1, -2])
    places = torch.tensor([[[3, 0], [1, 2]]])

    def f(x, table):
        masked = x.clone()
        masked[x[:, :, 0] > 0] = 5
        return (
            *(x[rows], x[:, rows, columns], x[rows, :, columns], x.index_select(2, places[0, 0])),
            *(x.gather(2, places), x.scatter(2, places, x * 2), x.scatter(2, places, 7), masked),
            *(x.scatter_add(1, places, x[:1, :2, :2]), F.embedding(places, table, padding_idx=1)),
            *(x.index_put((rows, columns), table[0], True), x.index_add(1, places[0, 1], x[:, :2])),
        )

    x, table = torch.randn(3, 4, 5), torch.randn(4, 5)
    check_gradients(lambda x, table: [y for i, y in enumerate(f(x, table)) if i != 5], x, table)
    check(lambda x, table: [f(x, table)[5], x.scatter_reduce(1, places, x + 1, "amax")], x, table)


def test_products_and_normalisations():
    def f(x, w, b):
        mean, variance = b.detach(), b.detach().exp()
        return (
            *(F.linear(x, w, b), x @ x.mT, torch.addmm(b, x[0], w, beta=0.5, alpha=2)),
            *(F.layer_norm(x, (4,), b, w[0]), F.layer_norm(x, (4, 4)), F.rms_norm(x, (4,), b)),
            *(F.group_norm(x, 2, b, w[0]), F.batch_norm(x, mean, variance, b, w[0])),
            F.batch_norm(x, None, None, b, w[0], training=True),
            F.cross_entropy(x[0], torch.tensor([1, 0, -100, 3])),
        )

    check_gradients(f, torch.randn(3, 4, 4), torch.randn(4, 4), torch.randn(4))


def test_attention():
    shown = torch.rand(2, 1, 5, 6) > 0.4
    shown[0, 0, 2] = False
    attend = F.scaled_dot_product_attention

    def f(q, k, v):
        return (
            attend(q, k, v, shown, scale=0.3),
            attend(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True),
            attend(q[0], k[0], v[0, :, :, :3], shown[0]),
        )

    check_gradients(f, torch.randn(2, 4, 5, 8), torch.randn(2, 4, 6, 8), torch.randn(2, 4, 6, 8))


def test_convolutions():
    def f(x, w, b):
        return (
            F.conv2d(x, w, b, padding=(1, 3), dilation=(2, 1), groups=2),
            F.conv2d(x[:, :2], w, stride=2, padding=1),
            F.conv1d(x[:, :2, 0], w[:, :, 0], b),
            F.conv_transpose2d(x, w, b, stride=2, padding=1, output_padding=1, groups=2),
            F.conv_transpose2d(x, w, dilation=2, output_padding=1),
        )

    check_gradients(f, torch.randn(2, 4, 7, 6), torch.randn(4, 2, 3, 2), torch.randn(4))


def test_pools():
    def f(x):
        return (
            *(F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x[0], 2, dilation=2, ceil_mode=True)),
            *(F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 2, 1, 1, count_include_pad=False)),
            *(F.avg_pool2d(x, 2, divisor_override=3), F.max_pool3d(x, 2), F.avg_pool3d(x, 2)),
            F.adaptive_avg_pool2d(x, 1),
        )

    check_gradients(f, torch.randn(2, 3, 8, 7))


@pytest.mark.parametrize("dynamic", [False, True])
def test_resampling(dynamic):
    def f(x):
        return (
            *(F.interpolate(x, scale_factor=1.5), F.interpolate(x, (5, 9), mode="bilinear")),
            *(F.adaptive_avg_pool2d(x, 1), F.max_pool2d(x.round(), 2, return_indices=True)[1]),
            F.adaptive_avg_pool2d(x[:, :, :5, :6], (3, 2)),
        )

    check(f, torch.randn(2, 3, 8, 7).to(memory_format=torch.channels_last), dynamic=dynamic)
