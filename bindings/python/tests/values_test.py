"""What crosses a call: element types, layouts, sequences, optionals and other libraries."""

import resource
import sys

import heddle
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper


def transposer(element_type):
    """Swaps its axes, so that elements must be where the model expects them."""
    ports = [[helper.make_tensor_value_info(name, element_type, [None, None])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Transpose", ["x"], ["y"])], "g", *ports)
    return heddle.compile(helper.make_model(graph), target="interpreter")


NUMBERS = [
    name
    for name in TensorProto.DataType.keys()  # noqa: SIM118, as it is no dict
    if name not in ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
]


@pytest.mark.parametrize("name", NUMBERS)
def test_every_type_of_number(name):
    element_type = getattr(TensorProto, name)
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    x = np.array([[1, -2, 1], [-1, 4, 2], [2, 1, 1]]).astype(dtype)
    model = transposer(element_type)
    assert model.inputs[0].dtype == dtype.name
    y = model(x)
    assert y.dtype == dtype
    assert_array_equal(y.astype(np.float64), x.T.astype(np.float64))


def test_strings():
    model = transposer(TensorProto.STRING)
    texts = [["", "naïve", "a\0b"]]
    for x in (texts, np.array(texts), np.array(texts, object), np.char.encode(texts, "utf-8")):
        assert model(x).tolist() == [[""], ["naïve"], ["a\0b"]]
    assert model([[b"\xff"]]).item().encode(errors="surrogateescape") == b"\xff"
    with pytest.raises(heddle.Error, match='"x".*int'):
        model([["a", 1]])


def test_any_layout(affine):
    grid = np.arange(24, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + grid.tobytes(), np.float32, offset=1).reshape(-1, 2)
    for x in (grid[:, 1:3], grid[::-2, ::3], grid[:2].T, np.broadcast_to(1, (3, 2)), unaligned):
        x = x.astype(np.float32, copy=False)
        assert_array_equal(affine(x, [0, 0]), x * [2, 3])


@pytest.mark.parametrize("value", [[[1.5]], [[300]], [[-1]], [[1], [2, 3]], np.int64(300)])
def test_python_numbers_must_fit_an_integer_input(value):
    with pytest.raises(heddle.Error, match='"x"'):
        transposer(TensorProto.UINT8)(value)


def test_sequences_and_optionals(parse):
    model = heddle.compile(
        parse("""g (seq(float[?]) xs, float[?] x, optional(float[1]) o)
            => (seq(float[?]) ys, bool h)
            { ys = SequenceInsert(xs, x) h = OptionalHasElement(o) }""")
    )
    assert model.inputs[0].is_sequence and model.inputs[2].is_optional
    ys, has = model([[1, 2], []], [3])
    assert ([y.tolist() for y in ys], has) == ([[1, 2], [], [3]], False)
    ys, has = model([], [3], [0])
    assert ([y.tolist() for y in ys], has) == ([[3]], True)
    with pytest.raises(heddle.Error, match='"xs".*list'):
        model(np.zeros(2, np.float32), [3])


class OldTensor:
    """Of a library that has only the first version of DLPack, and cannot import it."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()


def test_dlpack_tensors_are_given_back(affine, x):
    view = x.T
    references = sys.getrefcount(view)
    y = affine(OldTensor(view), [0, 0])
    assert type(y) is np.ndarray
    assert_array_equal(y, [[2, 9], [4, 12]])
    assert sys.getrefcount(view) == references


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_inputs_are_read_in_place(parse, library):
    model = heddle.compile(parse("g (float[n] x, int64 i) => (float y) { y = Gather(x, i) }"))
    x = pytest.importorskip(library).asarray(np.zeros(2**28, np.float32))
    x[-1] = 5
    model(x[:1], 0)
    # A copy of this gigabyte would touch at least 512 new pages, even if they are huge.
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    assert model(x, -1) == 5
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 256


def test_torch_gives_torch(torch, digits):
    model = digits
    probabilities = model(torch.zeros(3, 1, 8, 8))
    assert isinstance(probabilities, torch.Tensor)
    assert_array_equal(probabilities, model(np.zeros((3, 1, 8, 8), np.float32)))


def test_torch_types_that_numpy_lacks(torch):
    x = torch.arange(6).reshape(2, 3).to(torch.bfloat16)
    model = transposer(TensorProto.BFLOAT16)
    assert torch.equal(model(x), x.T)
    assert torch.equal(model(x.T[1:]), x[:, 1:])
    assert model(x.float().numpy().astype(ml_dtypes.bfloat16)).dtype == ml_dtypes.bfloat16


def test_a_tensor_that_autograd_tracks_is_refused(torch, affine):
    with pytest.raises(heddle.Error, match='"x".*detach'):
        affine(torch.ones(1, 2, requires_grad=True), [0, 0])
