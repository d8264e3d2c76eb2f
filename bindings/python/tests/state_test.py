"""Each way to spell a key-value cache, against ONNX Runtime with the cache fed back."""

import pickle
from pathlib import Path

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
        (step(1, 9, batch=2), "can only grow"),
        (step(1, 5), "b is 1, but is 2 in the state"),
    ]:
        with pytest.raises(heddle.Error, match=cause):
            context(**inputs)
    inputs = step(1, 5, batch=2)
    np.testing.assert_array_equal(context(**inputs), untroubled(**inputs))


def started(model, tokens):
    context = model.context()
    context(**step(tokens, tokens))
    return context


@pytest.mark.parametrize("form", LAYERS)
def test_the_state_is_what_the_model_gave_and_can_be_set(form):
    model = heddle.compile(decoder(form), state="auto")
    assert [(port.name, port.shape) for port in model.states] == [
        (name, ("b", 2, "past", 16)) for name in ("past.k", "past.v")
    ]
    assert model.context().get_state() == {}
    empty = np.zeros((1, 2, 0, 16), np.float32)
    reference = onnxruntime.InferenceSession(decoder(form).SerializeToString())
    _, keys, values = reference.run(None, step(5, 5) | {"past.k": empty, "past.v": empty})
    context = started(model, 5)
    state = context.get_state()
    np.testing.assert_allclose([state["past.k"], state["past.v"]], [keys, values], atol=1e-5)

    other = started(model, 2)
    other.set_state(state)
    for wrong, cause in [
        ({"past.k": keys}, '"past.v" is missing'),
        (state | {"past.v": values[:, :, 1:]}, "does not fit"),
        (state | {"past.v": values[:, :1]}, "does not fit"),
    ]:
        with pytest.raises(heddle.Error, match=cause):
            other.set_state(wrong)
    np.testing.assert_array_equal(other(**step(1, 6)), context(**step(1, 6)))


def test_forks_and_rewinds_leave_each_other_alone():
    """Each context has a twin that is only ever set and run. The states span many pages."""
    model = heddle.compile(decoder("attention"), state=STATE)
    random = np.random.default_rng(0)
    contexts = [started(model, 1500)]
    expected = [contexts[0].get_state()]
    for _ in range(40):
        which = random.integers(len(contexts))
        context, length = contexts[which], expected[which]["past.k"].shape[2]
        count = int(random.integers(1, 900))
        match random.integers(3):
            case 0:
                contexts.append(context.fork())
                expected.append(expected[which])
            case 1:
                context.rewind(count := min(count, length))
                expected[which] = {k: v[:, :, : length - count] for k, v in expected[which].items()}
            case _:
                twin = model.context()
                twin.set_state(expected[which])
                inputs = step(count, length + count)
                np.testing.assert_array_equal(context(**inputs), twin(**inputs))
                expected[which] = twin.get_state()
    for context, state in zip(contexts, expected, strict=True):
        np.testing.assert_equal(context.get_state(), state)


def test_it_cannot_rewind_past_the_start(grouped):
    with pytest.raises(heddle.Error, match="has 3 entries, so it cannot go back 4"):
        started(grouped, 3).rewind(4)


def test_sequences_of_different_lengths_join_and_leave_a_batch(grouped):
    alone = {length: started(grouped, length) for length in (3, 9, 5)}
    batch = alone[3].fork()
    batch.join(alone[9])
    batch.join(alone[5])
    for added, (rows, members) in enumerate([([0, 1, 2], [3, 9, 5]), ([2, 0], [5, 3])], 1):
        batch.reorder(rows)
        inputs = step(1, 9 + added, len(members))
        for row, length in enumerate(members):
            inputs["mask"][row, : 9 - length] = 0
        for row, y in enumerate(batch(**inputs)):
            own = {name: x[row : row + 1] for name, x in inputs.items()}
            own["mask"] = np.ones((1, members[row] + added), np.int64)
            np.testing.assert_allclose(y, alone[members[row]](**own)[0], atol=1e-6)
    with pytest.raises(heddle.Error, match="no sequence 2 in a batch of 2"):
        batch.reorder([2])


def test_a_batch_of_padded_prompts_goes_on_as_in_onnxruntime(grouped):
    reference = onnxruntime.InferenceSession(decoder("grouped").SerializeToString())
    context = grouped.context()
    keys = values = np.zeros((2, 2, 0, 16), np.float32)
    for tokens in (6, 1, 1):
        inputs = step(tokens, keys.shape[2] + tokens, batch=2)
        inputs["mask"][0, 2:6] = 0
        y, keys, values = reference.run(None, inputs | {"past.k": keys, "past.v": values})
        np.testing.assert_allclose(context(**inputs)[:, :2], y[:, :2], atol=1e-5)


def test_a_saved_state_comes_back_unless_it_is_damaged_or_another_models(grouped, tmp_path):
    path = tmp_path / "chat.state"
    context = started(grouped, 7)
    context.save_state(path)
    other = heddle.compile(decoder("grouped"), state="auto", target="llvm:cpu=x86-64").context()
    other.restore_state(path)
    np.testing.assert_equal(other.get_state(), context.get_state())

    saved = path.read_bytes()
    started(heddle.compile(decoder("concat"), state=STATE), 2).save_state(path)
    for contents, cause in [
        (path.read_bytes(), "another model's"),
        (saved[:-1], "damaged"),
        (saved[:99] + bytes([saved[99] ^ 1]) + saved[100:], "damaged"),
        (b"text", "not a state file"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(heddle.Error, match=cause):
            other.restore_state(path)
    np.testing.assert_equal(other.get_state(), context.get_state())


def test_a_state_file_of_version_1_opens():
    folder = Path(__file__).parents[3] / "tests/compatibility/state_v1"
    context = heddle.compile(folder / "history.hir", state="auto").context()
    context.restore_state(folder / "history.state")
    assert context(np.float32([[3], [6]])).tolist() == [[-1, -2, -3], [-4, -5, -6]]


def test_last_keeps_one_entry_of_an_output():
    whole, last = (
        heddle.compile(decoder("attention"), state=STATE, last=cut) for cut in ({}, {"y": 1})
    )
    np.testing.assert_allclose(last(**step(5, 5)), whole(**step(5, 5))[:, -1:], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": {"present.*": "past.k"}}, "one \\* in both names"),
        ({"state": STATE, "wrt": "q"}, "excludes --wrt"),
        ({"last": {"y": 4}}, "--last y=4: the output is f32"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(heddle.Error, match=cause):
        heddle.compile(decoder("concat"), **options)
