"""An error of a run names the node, and tells the truth about its values."""

import heddle
import numpy as np
import pytest


def run(model, **feed):
    return heddle.InferenceSession(model.SerializeToString()).run(None, feed)


@pytest.mark.parametrize("size", [2**25, 2**40, 2**62])
@pytest.mark.parametrize(
    ("node", "count"),
    [("Tile(x, k)", 2), ("Pad(x, k)", 4), ("Expand(x, k)", 2), ("Resize(x, , , k)", 2)],
)
def test_a_result_that_is_too_large(parse, node, count, size):
    model = parse(f"g (float[1,1] x, int64[{count}] k) => (y) {{ [grow] y = {node} }}")
    with pytest.raises(heddle.Error, match="grow"):
        run(model, x=np.ones((1, 1), np.float32), k=np.full(count, size))


def test_sizes_that_follow_from_the_shapes_of_inputs(parse):
    model = parse("""g (float[n] x) => (y) <int64[2] k = {1099511627776, 1}> {
        [grow] wide = Expand(x, k)
        waves = Cos(wide)
        y = MatMul(waves, x)
    }""")
    with pytest.raises(heddle.Error, match="the result of .*(grow|MatMul_y).*out of memory"):
        run(model, x=np.ones(64, np.float32))


@pytest.mark.parametrize(("name", "dtype"), [("int64", np.int64), ("float", np.float32)])
def test_a_range_with_no_step(parse, name, dtype):
    model = parse(f"g ({name} a, {name} b, {name} step) => (y) {{ [count] y = Range(a, b, step) }}")
    with pytest.raises(heddle.Error, match="count.*must not be zero") as error:
        run(model, a=np.array(2, dtype), b=np.array(5, dtype), step=np.array(0, dtype))
    assert "is 1" not in str(error.value)
