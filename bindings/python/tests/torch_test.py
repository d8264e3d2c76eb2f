"""`torch.compile(backend="heddle")`, and `heddle.compile` of an `ExportedProgram`."""

import copy
import logging
import subprocess
import sys

import heddle
import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def afresh():
    torch.compiler.reset()
    torch.manual_seed(0)


class Compilations(list):
    """Has an entry for each time that Heddle compiles, if it is the option `progress`."""

    def __call__(self, step, done, total):
        if step == "import":
            self.append(step)


def compiled(model, dynamic=None, **options):
    options = {"fallback": False} | options
    return torch.compile(model, backend="heddle", dynamic=dynamic, options=options)


def convnet():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, 2, groups=4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)),
    )


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 16)
        self.project = nn.Linear(16, 48)
        self.norm = nn.LayerNorm(16)
        self.dropout = nn.Dropout(0.25)

    def forward(self, tokens):
        x = self.embed(tokens)
        qkv = self.project(self.dropout(x)).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        y = nn.functional.scaled_dot_product_attention(*qkv, is_causal=True)
        x = self.norm(x + self.dropout(y.transpose(1, 2).flatten(2)))
        return x.mean(1) @ self.embed.weight.T


def images(batch, side=12):
    return torch.randn(batch, 3, side, side)


def tokens(batch, length=7):
    return torch.randint(5, (batch, length))


MODELS = pytest.mark.parametrize(("make", "sample"), [(convnet, images), (Decoder, tokens)])


@MODELS
@torch.no_grad()
def test_dynamic_shapes_compile_once(make, sample):
    model, compilations = make().eval(), Compilations()
    fast = compiled(model, dynamic=True, progress=compilations)
    for sizes in (2, 14), (6, 19), (4, 33):
        x = sample(*sizes)
        assert_close(fast(x), model(x))
    assert len(compilations) == 1


@MODELS
def test_training_follows_eager(make, sample):
    def train(model, call):
        torch.manual_seed(1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        losses = []
        for batch in 4, 4, 6, 9:
            optimizer.zero_grad()
            losses.append(nn.functional.cross_entropy(call(sample(batch)), torch.arange(batch) % 5))
            losses[-1].backward()
            optimizer.step()
        return losses, model.state_dict()

    eager = make().double()
    ours = copy.deepcopy(eager)
    fast = compiled(ours, fallback=make is Decoder)  # PyTorch draws the masks of dropout.
    as_input = lambda x: x.double() if x.is_floating_point() else x  # noqa: E731
    assert_close(
        train(ours, lambda x: fast(as_input(x))), train(eager, lambda x: eager(as_input(x)))
    )


def step(layer):
    layer.weight.grad = torch.ones_like(layer.weight)
    torch.optim.SGD([layer.weight], 1, fused=True).step()


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(2),
    "one element of data": lambda layer: layer.weight.data[1, 2].fill_(9),
    "new data": lambda layer: setattr(layer.weight, "data", torch.randn(3, 4)),
    "new parameter": lambda layer: setattr(layer, "weight", nn.Parameter(torch.randn(3, 4))),
    "state dict": lambda layer: layer.load_state_dict(nn.Linear(4, 3).state_dict()),
    "NumPy": lambda layer: np.add.at(layer.bias.detach().numpy(), 0, 1),
    "optimizer": step,
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_weight_is_never_stale(change):
    layer, x, compilations = nn.Linear(4, 3), torch.randn(2, 4), Compilations()
    fast = compiled(layer, progress=compilations)
    for expected in 1, 2, 2:  # It was folded, and is an input once it has changed.
        assert_close(fast(x), layer(x))
        assert_close(fast(x), layer(x))
        assert len(compilations) == expected
        CHANGES[change](layer)


@pytest.mark.parametrize("share", [torch.Tensor.numpy, np.from_dlpack, "from_numpy"])
@torch.no_grad()
def test_a_weight_that_an_array_shares_is_never_stale(share):
    layer, x = nn.Linear(4, 3), torch.randn(2, 4)
    if share == "from_numpy":
        array = np.ones((3, 4), np.float32)
        layer.weight = nn.Parameter(torch.from_numpy(array))
    else:
        array = share(layer.weight.detach())
    fast = compiled(layer)
    before = fast(x)
    array[0, 0] += 1
    assert_close(fast(x), layer(x))
    assert not fast(x).equal(before)


@torch.no_grad()
def test_graphs_share_the_weights_of_a_mapped_checkpoint(tmp_path):
    layer, compilations = nn.Linear(4, 3), Compilations()
    torch.save(layer.state_dict(), tmp_path / "layer.pt")
    layer.load_state_dict(torch.load(tmp_path / "layer.pt", mmap=True), assign=True)
    fast = compiled(layer, dynamic=False, progress=compilations)
    for expected in 2, 4:
        for x in [torch.randn(2, 4), torch.randn(5, 4)] * 2:
            assert_close(fast(x), layer(x))
        assert len(compilations) == expected
        layer.weight.data += 1


@torch.no_grad()
def test_weights_need_not_be_folded():
    layer, x, compilations = nn.Linear(4, 3), torch.randn(2, 4), Compilations()
    fast = compiled(layer, fold_weights=False, progress=compilations)
    fast(x)
    layer.weight += 1
    assert_close(fast(x), layer(x))
    assert len(compilations) == 1


@torch.inference_mode()
def test_a_buffer_that_the_model_changes():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x) * 2

    fast = compiled(Counter())
    assert [fast(torch.ones(2))[0].item() for _ in range(3)] == [2, 4, 6]


def test_a_missing_op_runs_in_pytorch_with_one_line(caplog):
    def f(x):
        y = (x * 2).T.lgamma()
        return (y.T.view(-1) + x.view(-1)).lgamma() - x.view(-1)

    x = torch.rand(3, 4) + 1
    with caplog.at_level(logging.WARNING, "heddle"):
        assert_close(compiled(f, fallback=True)(x), f(x))
    assert caplog.messages == ["aten.lgamma.default runs in PyTorch: Heddle has no such op"]
    with pytest.raises(Exception, match="aten.lgamma.default cannot be compiled"):
        compiled(f)(x)


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
def test_sizes_and_branches_that_depend_on_data():
    def f(x):
        positive = x[x > 0] * 2
        count = (x < -1).sum().item()
        return positive.exp() + count, torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 3,)) + 1

    fast = compiled(f, fallback=True)
    for x in torch.randn(9), -torch.rand(9), torch.tensor([2.0, *[-1.5] * 8]):
        assert_close(fast(x), f(x))


def test_integer_arguments_stay_symbolic():
    compilations = Compilations()
    fast = compiled(lambda x, n: x * n + n // 2, dynamic=True, progress=compilations)
    for n in 5, 8, -3:
        assert_close(fast(torch.ones(3), n), torch.ones(3) * n + n // 2)
    assert len(compilations) == 1


def test_results_have_eagers_strides_and_aliases():
    def f(x):
        y = x + 1
        return y, y[1:, :, ::2], y.clone(), y.clone(), x.clone(), x.T.sum(0).T, x[0]

    x = images(2).to(memory_format=torch.channels_last)[..., 0]
    got, expected = compiled(f)(x), f(x)
    assert_close(got, expected, check_stride=True)
    for i, outputs in enumerate(zip(got, expected, strict=True)):
        for y in outputs[: 2 - (i == 6)]:
            y += i
    assert_close(got, expected)


def test_a_result_that_needs_gradients_may_be_changed_in_place():
    x = torch.randn(2, 3, requires_grad=True)
    compiled(lambda x: x.T * 2)(x).mul_(3).sum().backward()
    assert_close(x.grad, torch.full_like(x, 6))


def test_as_strided_sees_eagers_memory():
    def f(x):
        y = x.T * 2
        views = (v.as_strided((2, 2), (1, 5), *at) for v, *at in [(y,), (y, 1), (y[:, 0],)])
        return [view + torch.tensor([1.0, 2.0]) for view in views]

    x = torch.randn(3, 4)
    assert_close(compiled(f, fallback=True)(x), f(x))


def test_graphs_without_inputs_elements_or_work():
    assert compiled(lambda x: x.shape[0] * 2, dynamic=True)(torch.ones(3)) == 6
    assert compiled(lambda x: x[1:])(torch.ones(3)).shape == (2,)
    assert_close(compiled(lambda: torch.arange(3).bfloat16())(), torch.arange(3).bfloat16())
    assert compiled(lambda x: x.exp())(torch.ones(0, 2)).shape == (0, 2)


def test_mistakes():
    with pytest.raises(Exception, match='there is no option "wrt"'):
        compiled(torch.sin, wrt="x")(torch.ones(1))
    embed = compiled(nn.Embedding(3, 2))
    for token in 3, -1:
        with pytest.raises(heddle.Error, match="an index is out of range"):
            embed(torch.tensor([token]))


def test_an_exported_program(tmp_path):
    model = Decoder().eval()
    sizes = {0: torch.export.Dim("batch", max=8), 1: torch.export.Dim("length")}
    program = torch.export.export(model, (tokens(2),), dynamic_shapes=(sizes,))
    heddle.compile(program, replaceable="norm.bias").save(tmp_path / "decoder.heddle")
    fast = heddle.load(tmp_path / "decoder.heddle")
    for x in tokens(1, 1), tokens(5, 11):
        assert_close(fast(tokens=x), model(x))
    nn.init.ones_(model.norm.bias)
    assert_close(fast(x, **{"norm.bias": np.ones(16, np.float32)}), model(x))
    with pytest.raises(heddle.Error, match=r"exported for \w+ <= 8"):
        fast(tokens(9))

    batch, _ = fast.inputs[0].shape
    assert heddle.compile(program, dim={batch: 3}).outputs[0].shape == (3, 5)
    with pytest.raises(heddle.Error, match="--dim rows: no input has that dimension"):
        heddle.compile(program, dim={"rows": 3})


def test_exported_programs_that_are_refused():
    class Gamma(nn.Module):
        def forward(self, x):
            return x.lgamma()

    with pytest.raises(heddle.Error, match="aten.lgamma.default cannot be compiled"):
        heddle.compile(torch.export.export(Gamma(), (torch.ones(2),)))
    with pytest.raises(heddle.Error, match='changes "running_mean" in place'):
        heddle.compile(torch.export.export(nn.BatchNorm2d(3), (images(2),)))


def test_pytorch_is_not_imported_unasked():
    program = "import sys, heddle; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
