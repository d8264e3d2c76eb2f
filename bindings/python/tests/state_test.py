"""Each way to spell a key-value cache, against ONNX Runtime with the cache fed back."""

import pickle

import heddle
import numpy as np
import onnx
import onnxruntime
import pytest

STATE = {"present.*": "past.*"}

# There are 4 heads of queries and 2 of keys and values, with 16 features each.
_SPLIT = """
    four = Constant<value_ints = [0, 0, 4, 16]>() two = Constant<value_ints = [0, 0, 2, 16]>()
    q1 = Reshape(q, four) k1 = Reshape(k, two) v1 = Reshape(v, two)
    q2 = Transpose<perm = [0, 2, 1, 3]>(q1)
    k2 = Transpose<perm = [0, 2, 1, 3]>(k1)
    v2 = Transpose<perm = [0, 2, 1, 3]>(v1)
"""
LAYERS = {
    "concat": _SPLIT
    + """
        "present.k" = Concat<axis = 2>("past.k", k2)
        "present.v" = Concat<axis = 2>("past.v", v2)
        axis = Constant<value_ints = [2]>() twice = Constant<value_ints = [1, 1, 2, 1, 1]>()
        heads = Constant<value_ints = [0, 4, -1, 16]>()
        k3 = Unsqueeze("present.k", axis) k4 = Expand(k3, twice) k5 = Reshape(k4, heads)
        v3 = Unsqueeze("present.v", axis) v4 = Expand(v3, twice) v5 = Reshape(v4, heads)
        k6 = Transpose<perm = [0, 1, 3, 2]>(k5)
        scores = MatMul(q2, k6) weights = Softmax(scores) y = MatMul(weights, v5)
    """,
    "attention": """
        y, "present.k", "present.v" = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(
            q, k, v, "", "past.k", "past.v")
    """,
    "grouped": """
        axis = Constant<value_ints = [1]>() one = Constant<value_int = 1>()
        lengths = ReduceSum<keepdims = 0>(mask, axis) last = Sub(lengths, one)
        shape = Shape(mask) total = Gather(shape, one)
        last32 = Cast<to = 6>(last) total32 = Cast<to = 6>(total)
        y, "present.k", "present.v" = com.microsoft.GroupQueryAttention<
            num_heads = 4, kv_num_heads = 2, do_rotary = 1>(
            q, k, v, "past.k", "past.v", last32, total32, cos, sin)
    """,
}


def decoder(form):
    # As in the builder of ONNX Runtime GenAI, which leaves the features of its cache open.
    cache = "float[b,2,past,features]" if form == "grouped" else "float[b,2,past,16]"
    y = "float[b,4,n,16]" if form == "concat" else "float[b,n,64]"
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1]>
        layer (float[b,n,64] q, float[b,n,32] k, float[b,n,32] v, int64[b,total] mask,
               {cache} "past.k", {cache} "past.v")
           => ({y} y, float[b,2,all,16] "present.k", float[b,2,all,16] "present.v")
        {{ {LAYERS[form]} }}""")
    if form == "grouped":
        angles = np.outer(np.arange(99), 0.7 ** np.arange(8)).astype(np.float32)
        for name, table in (("cos", np.cos(angles)), ("sin", np.sin(angles))):
            model.graph.initializer.append(onnx.numpy_helper.from_array(table, name))
    return model


def step(tokens, total, batch=1):
    random = np.random.default_rng(total)
    widths = {"q": 64, "k": 32, "v": 32}
    inputs = {x: random.standard_normal((batch, tokens, widths[x]), np.float32) for x in widths}
    return inputs | {"mask": np.ones((batch, total), np.int64)}


@pytest.fixture(scope="module")
def grouped():
    return heddle.compile(decoder("grouped"), state=STATE)


@pytest.mark.parametrize("form", LAYERS)
def test_steps_match_onnxruntime(form):
    model = heddle.compile(decoder(form), state=STATE)
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["q", "k", "v", "mask", "y"]
    reference = onnxruntime.InferenceSession(decoder(form).SerializeToString())
    context = pickle.loads(pickle.dumps(model)).context()
    for batch, counts in ((1, [5, 1, 1, 3, *[1] * 70]), (3, [2, 1, 1])):
        context.reset()
        keys = values = np.zeros((batch, 2, 0, 16), np.float32)
        for tokens in counts:
            inputs = step(tokens, keys.shape[2] + tokens, batch)
            y, keys, values = reference.run(None, inputs | {"past.k": keys, "past.v": values})
            np.testing.assert_allclose(context(**inputs), y, atol=1e-5)


def test_each_context_has_its_own_state_and_a_plain_call_has_none(grouped):
    first, second = grouped.context(), grouped.context()
    prompt = first(**step(4, 4))
    following = first(**step(1, 5))
    for _ in range(2):
        np.testing.assert_array_equal(grouped(**step(4, 4)), prompt)
    np.testing.assert_array_equal(second(**step(4, 4)), prompt)
    np.testing.assert_array_equal(second(**step(1, 5)), following)


def test_a_mask_that_does_not_continue_the_cache_fails_and_loses_nothing(grouped):
    context, untroubled = grouped.context(), grouped.context()
    context(**step(4, 4, batch=2))
    untroubled(**step(4, 4, batch=2))
    ragged = step(1, 5, batch=2)
    ragged["mask"][1, 3:] = 0
    for inputs, cause in [
        (step(1, 3, batch=2), "can only grow"),
        (ragged, "can only grow"),
        (step(1, 9, batch=2), "does not fit the cache"),
        (step(1, 5), "b is 1, but is 2 in the state"),
    ]:
        with pytest.raises(heddle.Error, match=cause):
            context(**inputs)
    inputs = step(1, 5, batch=2)
    np.testing.assert_array_equal(context(**inputs), untroubled(**inputs))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": {"present.*": "past.k"}}, "one \\* in both names"),
        ({"state": STATE, "wrt": "q"}, "excludes --wrt"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(heddle.Error, match=cause):
        heddle.compile(decoder("concat"), **options)
