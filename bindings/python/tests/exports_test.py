"""What the usual converters and ONNX Runtime's own tools write by default, beside ONNX Runtime."""

import heddle
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pytest
import skl2onnx
from onnxmltools.convert.common import data_types as lightgbm_types
from onnxruntime import quantization
from skl2onnx.common import data_types
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore")

X, SPECIES = load_iris(return_X_y=True)
X = X.astype(np.float32)
TARGETS = {"three": SPECIES, "two": SPECIES % 2, "named": np.array(["c", "a", "b"])[SPECIES]}


def assert_agrees(model, feed, atol=1e-4):
    if not isinstance(model, str):
        model = model.SerializeToString()
    theirs, ours = onnxruntime.InferenceSession(model), heddle.InferenceSession(model)
    assert [x.type for x in ours.get_outputs()] == [x.type for x in theirs.get_outputs()]
    for got, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
        if isinstance(expected, list):
            assert got == [pytest.approx(row, abs=atol) for row in expected]
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "classifier",
    [
        svm.SVC(),
        svm.SVC(probability=True, random_state=0),
        svm.SVC(kernel="poly"),
        svm.NuSVC(kernel="sigmoid", gamma=0.01),
        svm.LinearSVC(),
        linear_model.LogisticRegression(),
        ensemble.RandomForestClassifier(5, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
        naive_bayes.GaussianNB(),
        neural_network.MLPClassifier(8, max_iter=20, random_state=0),
        make_pipeline(KBinsDiscretizer(3, encode="onehot-dense"), linear_model.RidgeClassifier()),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_classifiers(classifier, target):
    model = skl2onnx.to_onnx(classifier.fit(X, TARGETS[target]), X[:1])
    assert_agrees(model, {"X": X[::7]})


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVR(),
        svm.OneClassSVM(),
        neighbors.KNeighborsRegressor(1),
        make_pipeline(StandardScaler(), PCA(2), linear_model.Ridge()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_regressors(estimator):
    assert_agrees(skl2onnx.to_onnx(estimator.fit(X, SPECIES), X[:1]), {"X": X[::7] + 0.01})


def test_a_pipeline_of_numbers_and_categories():
    table = np.column_stack([X[:, :2].astype(object), TARGETS["named"]])
    table[::5, 0] = np.nan
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, [0, 1]), (OneHotEncoder(handle_unknown="ignore"), [2])
    )
    pipeline = make_pipeline(columns, linear_model.LogisticRegression()).fit(table, SPECIES % 2)
    types = [
        ("n", data_types.FloatTensorType([None, 2])),
        ("c", data_types.StringTensorType([None, 1])),
    ]
    table[1, 2] = "unseen"
    feed = {"n": table[:12, :2].astype(np.float32), "c": table[:12, 2:]}
    assert_agrees(skl2onnx.convert_sklearn(pipeline, initial_types=types), feed)


@pytest.mark.parametrize("vectorizer", [CountVectorizer(), TfidfVectorizer(ngram_range=(1, 2))])
def test_a_pipeline_of_text(vectorizer):
    corpus = ["The cat sat.", "A dog, the dog!", "Cats and dogs", "the mat, the cat"]
    pipeline = make_pipeline(vectorizer, naive_bayes.MultinomialNB()).fit(corpus, [0, 1, 1, 0])
    types = [("text", data_types.StringTensorType([None, 1]))]
    options = {type(vectorizer): {"locale": "C"}}  # ONNX Runtime would need en_US installed.
    model = skl2onnx.convert_sklearn(pipeline, initial_types=types, options=options)
    assert_agrees(
        model, {"text": np.array([["the DOG sat"], ["zebra"], ["a cat, the cat"]], object)}
    )


def test_a_pipeline_of_dicts():
    rows = [{"a": 1.0, "b": 2.0}, {"c": 3.0}, {"a": -1.0, "c": 1.0}]
    pipeline = make_pipeline(DictVectorizer(), linear_model.Ridge()).fit(rows, [1, 2, 3])
    kind = data_types.DictionaryType(
        data_types.StringTensorType([]), data_types.FloatTensorType([])
    )
    model = skl2onnx.convert_sklearn(pipeline, initial_types=[("row", kind)])
    assert_agrees(model, {"row": {"c": 0.5, "a": 2.0}})


@pytest.mark.parametrize("target", TARGETS)
def test_lightgbm(target):
    holed = np.where(np.arange(X.size).reshape(X.shape) % 11 == 0, np.float32("nan"), X)
    classifier = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(holed, TARGETS[target])
    types = [("X", lightgbm_types.FloatTensorType([None, 4]))]
    assert_agrees(onnxmltools.convert_lightgbm(classifier, initial_types=types), {"X": holed[::3]})


@pytest.mark.parametrize("form", quantization.QuantFormat)
def test_a_model_that_onnxruntime_has_quantised_and_optimised(digits_path, images, tmp_path, form):
    class Calibration(quantization.CalibrationDataReader):
        feeds = iter([{"image": images}])

        def get_next(self):
            return next(self.feeds, None)

    quantised, optimised = str(tmp_path / "quantised.onnx"), str(tmp_path / "optimised.onnx")
    unsigned = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static(digits_path, quantised, Calibration(), form, **unsigned)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = optimised
    onnxruntime.InferenceSession(quantised, options)
    assert_agrees(optimised, {"image": images}, atol=1.01 / 255)  # One step of the output's codes.
