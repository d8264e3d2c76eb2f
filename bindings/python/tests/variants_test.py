"""Models that leave open what a program must fix: ranks, and which dimensions are equal."""

import pickle

import heddle
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal


def ramp(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def ints(values):
    return np.array(values, np.int64)


# Each is a graph, and feeds that need different variants of it.
MODELS = {
    "names_that_differ": (
        "g (float[n,n] x, float[n] b) => (y) { y = Add(x, b) }",
        [
            (ramp(2, 2), ramp(2)),
            (ramp(2, 3), ramp(3)),
            (ramp(3, 3), ramp(1)),
            (ramp(2, 2), ramp(2)),
        ],
    ),
    "names_that_cannot_be_equal": (
        """g (float[n] x, float[n] b) => (y) <float[1] one = {1}>
           { longer = Concat<axis = 0>(x, one) y = MatMul(longer, b) }""",
        [(ramp(2), ramp(3))],
    ),
    # Optimum's merged decoders: the placeholder of a cache has the name of the encoder's length.
    "merged_decoder": (
        """g (float[b,t,2] encoded, float[b,t,2] past, bool[1] cached) => (y) {
             y = If(cached) <then_branch = t () => (a) { a = Neg(past) },
                             else_branch = e () => (c) { c = Abs(encoded) }> }""",
        [
            (ramp(1, 5, 2), ramp(1, 0, 2), np.array([False])),
            (ramp(1, 5, 2), ramp(1, 5, 2), np.array([True])),
        ],
    ),
    "inputs_of_any_rank": (
        "g (float[] x, float[] b) => (y, s) { y = Add(x, b) s = Shape(y) }",
        [
            (ramp(2, 3), ramp(3)),
            (ramp(), ramp()),
            (ramp(2, 1, 2), ramp(1, 3, 1)),
            (ramp(4, 3), ramp(3)),
        ],
    ),
    "rank_from_data": (
        """g (float[2,1] x, bool flat) => (s) <int64[1] axes = {1}> {
             y = If(flat) <then_branch = t () => (a) { a = Squeeze(x, axes) },
                           else_branch = e () => (c) { c = Identity(x) }>
             s = Shape(y) }""",
        [(ramp(2, 1), np.array(flat)) for flat in [False, True, False]],
    ),
    "only_the_second_branch_fits": (
        """g (float[2,1] x, bool flat) => (z) <int64[1] axes = {1}> {
             y = If(flat) <then_branch = t () => (a) { a = Squeeze(x, axes) },
                           else_branch = e () => (c) { c = Identity(x) }>
             z = Transpose<perm = [1, 0]>(y) }""",
        [(ramp(2, 1), np.array(False))],
    ),
    "squeeze_without_axes": (
        "g (float[a,b] x) => (y) { y = Squeeze(x) }",
        [(ramp(*shape),) for shape in [(2, 3), (1, 3), (1, 1), (2, 1), (3, 3)]],
    ),
    "shape_of_any_length": (
        "g (float[6] x, int64[k] shape) => (y) { y = Reshape(x, shape) }",
        [(ramp(6), ints(shape)) for shape in [[2, 3], [6], [1, -1, 2], [3, 2]]],
    ),
    "computed_zero": (
        "g (float[a,b] x, float[c,d] like) => (y) { s = Shape(like) y = Reshape(x, s) }",
        [(ramp(2, 3), ramp(3, 2)), (ramp(2, 3), ramp(0, 3)), (ramp(2, 3), ramp(6, 1))],
    ),
    "empty_part": (
        "g (float[a,b] x, float[c,d] z) => (y) { y = Concat<axis = 0>(x, z) }",
        [(ramp(1, 3), ramp(2, 3)), (ramp(0, 0), ramp(2, 3)), (ramp(2, 2), ramp(0, 5))],
    ),
    "carried_rank_settles": (
        """g (int64 n, float start, float[2] v) => (y, sums) <bool yes = {1}> {
             y, sums = Loop(n, yes, start) <body = b (int64 i, bool c, float[] s) => (d, t, u)
               { d = Identity(c) t = Add(s, v) u = Identity(i) }> }""",
        [(ints(n), ramp(), ramp(2)) for n in [3, 0, 1]],
    ),
    "sequence_of_any_rank": (
        "g (seq(float[]) xs, int64 i) => (y) { y = SequenceAt(xs, i) }",
        [([ramp(2), ramp(2, 3), ramp()], ints(i)) for i in [0, 1, 2]],
    ),
}


@pytest.mark.parametrize("saved", [False, True], ids=["compiled", "saved"])
@pytest.mark.parametrize("name", MODELS)
def test_one_model_serves_every_feed(parse, name, saved):
    text, feeds = MODELS[name]
    proto = parse(text)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    theirs = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    ours = heddle.InferenceSession(proto)
    if saved:
        ours = pickle.loads(pickle.dumps(ours))
    for inputs in feeds:
        feed = {port.name: x for port, x in zip(proto.graph.input, inputs, strict=True)}
        for got, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            assert_array_equal(got, expected, strict=True)


def test_a_compiled_file_says_what_it_lacks(parse):
    model = heddle.compile(parse("g (float[] x) => (float[] y) { y = Neg(x) }"))
    assert model.inputs[0].shape is model.outputs[0].shape is None
    deep = ramp(*[1] * 8)
    with pytest.raises(heddle.Error, match="no variant.*--rank"):
        pickle.loads(pickle.dumps(model))(deep)
    model(deep)
    assert pickle.loads(pickle.dumps(model))(deep).shape == deep.shape


def test_a_large_compiled_model_doubts_only_names_on_different_axes(parse):
    layers = " ".join(f"h{i + 1} = MatMul(h{i}, w)" for i in range(40))
    inputs = "float[n,2] h0, float[2,2] w, float[n] same, float[1,n] other"
    proto = parse(f"g ({inputs}) => (h40, a, b) {{ {layers} a = Neg(same) b = Neg(other) }}")
    model = heddle.compile(proto)
    saved = pickle.loads(pickle.dumps(model))
    start = [ramp(3, 2), np.eye(2, dtype=np.float32)]
    assert_array_equal(saved(*start, ramp(3), ramp(1, 5))[2], -ramp(1, 5))
    with pytest.raises(heddle.Error, match="no variant"):
        saved(*start, ramp(4), ramp(1, 3))
    assert_array_equal(model(*start, ramp(4), ramp(1, 3))[1], -ramp(4))


def test_a_rank_can_be_fixed(parse):
    model = heddle.compile(parse("g (float[] x) => (y) { y = Neg(x) }"), rank={"x": 2})
    assert model.inputs[0].shape == ("x_dim0", "x_dim1")
    with pytest.raises(heddle.Error, match="rank 1 instead of 2"):
        model(ramp(3))


def test_a_mistake_is_still_put_in_terms_of_the_names(parse):
    model = heddle.compile(parse("g (float[n] x, float[n] b) => (y) { y = Add(x, b) }"))
    with pytest.raises(heddle.Error, match='Add_y.*n is 3 here, but 2 in input "x"'):
        model(ramp(2), ramp(3))


def test_a_rank_cannot_change_within_a_loop(parse):
    model = heddle.compile(
        parse("""g (int64 n) => (y) <bool yes = {1}, int64[1] one = {1}> {
            y = Loop(n, yes) <body = b (int64[1] i, bool c) => (d, rank) {
              d = Identity(c) size = Add(i, one) z = ConstantOfShape(size)
              q = Squeeze(z) s = Shape(q) rank = Size(s) }> }""")
    )
    with pytest.raises(heddle.Error, match="Squeeze_q.*from one iteration"):
        model(2)


def test_state_and_weights_follow_from_variant_to_variant(parse):
    proto = parse("""g (float[a] x, float[1] past) => (y, present) <float w = {1}> {
        q = Squeeze(x) y = Mul(q, past) present = Add(past, w) }""")
    context = heddle.compile(proto, state={"present": "past"}, replaceable="w").context()
    assert_array_equal(context(ramp(2) + 1, w=10), [0, 0])
    assert_array_equal(context(ramp(1) + 1), [10])
    assert_array_equal(context(ramp(2) + 1), [20, 40])


def test_a_later_variant_is_of_the_model_as_it_was_opened(parse, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(parse("g (float[n,n] x) => (y) { y = Neg(x) }"), path)
    model = heddle.compile(path)
    onnx.save(parse("g (float[n,n] x) => (y) { y = Abs(x) }"), path)
    assert_array_equal(model(ramp(1, 2)), [[0, -1]])


def test_an_initializer_that_is_an_input_can_be_fed_in_any_shape(parse):
    session = heddle.InferenceSession(
        parse("g (float[2] x, float[k] w) => (y) <float[1] w = {10}> { y = Add(x, w) }")
    )
    assert [x.name for x in session.get_overridable_initializers()] == ["w"]
    for w, y in [({"w": ramp(2)}, [0, 2]), ({}, [10, 11]), ({"w": ramp(1)}, [0, 1])]:
        assert_array_equal(session.run(None, {"x": ramp(2)} | w), [y])
