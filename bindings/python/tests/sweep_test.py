"""The sweep's models, whose sizes reach schedules that the node tests are too small for."""

import heddle
import onnxruntime
import pytest

from benchmarks import sweep, tolerance


@pytest.mark.parametrize(
    ("case", "dynamic"),
    [pytest.param(case, dynamic, id=name) for _, name, case, dynamic in sweep.forms()],
)
def test_matches_onnxruntime(case, dynamic):
    model, inputs = case.build(dynamic)
    ours, theirs = (
        engine.InferenceSession(model.SerializeToString()).run(None, inputs)
        for engine in (heddle, onnxruntime)
    )
    tolerance.check(ours, theirs)
