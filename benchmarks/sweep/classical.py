"""Trees, tables, linear models and text."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx

from benchmarks.sweep.case import Case, integers, normal, words

_FEATURES = 32


def _node(op: str, outputs: int, /, **attributes: Any) -> onnx.NodeProto:
    domain = "" if op == "TfIdfVectorizer" else "ai.onnx.ml"
    names = [f"y{i}" for i in range(outputs)]
    return onnx.helper.make_node(op, ["x"], names, domain=domain, **attributes)


def _lazy(op: str, outputs: int = 1, /, **attributes: Any) -> Callable[[], onnx.NodeProto]:
    return functools.partial(_node, op, outputs, **attributes)


def _floats(count: int) -> list[float]:
    return [float(x) for x in np.random.default_rng(count).normal(size=count)]


def _forest(trees: int, leaves: int, classes: int) -> onnx.NodeProto:
    """Each tree grows at a random leaf, so it is as uneven as a boosted one."""
    random = np.random.default_rng(trees)
    prefix = "class" if classes else "target"
    lists: dict[str, list[Any]] = defaultdict(list)
    for tree in range(trees):
        children, ends = {}, [0]
        for first in range(1, 2 * leaves - 1, 2):
            children[ends.pop(random.integers(len(ends)))] = first
            ends += [first, first + 1]
        for node in range(2 * leaves - 1):
            first = children.get(node, 0)
            fields = {
                "nodes_treeids": tree,
                "nodes_nodeids": node,
                "nodes_featureids": int(random.integers(_FEATURES)),
                "nodes_modes": "BRANCH_LEQ" if first else "LEAF",
                "nodes_values": random.normal(),
                "nodes_truenodeids": first,
                "nodes_falsenodeids": first and first + 1,
            }
            if not first:
                fields |= {
                    f"{prefix}_treeids": tree,
                    f"{prefix}_nodeids": node,
                    f"{prefix}_ids": tree % max(classes, 1),
                    f"{prefix}_weights": 0.1 * random.normal(),
                }
            for name, value in fields.items():
                lists[name].append(value)
    if not classes:
        return _node("TreeEnsembleRegressor", 1, n_targets=1, **lists)
    labels = list(range(classes))
    return _node(
        "TreeEnsembleClassifier", 2, classlabels_int64s=labels, post_transform="SOFTMAX", **lists
    )


def _models() -> Iterator[Case]:
    for trees, leaves, classes, rows in (
        (300, 127, 0, 500),
        (300, 127, 0, 1),
        (100, 31, 0, 500),
        (100, 8, 0, 500),
        (150, 31, 5, 500),
        (20, 1000, 0, 500),
    ):
        name = f"{trees} trees of {leaves} leaves, {classes} classes, {rows} rows"
        forest = functools.partial(_forest, trees, leaves, classes)
        yield Case(name, forest, x=normal(f"m{rows} {_FEATURES}"))
    x = normal(f"m2000 {_FEATURES}")
    linear = {"coefficients": _floats(5 * _FEATURES), "intercepts": _floats(5)}
    labels = {"classlabels_ints": list(range(5)), "post_transform": "SOFTMAX"}
    yield Case("LinearClassifier", _lazy("LinearClassifier", 2, **linear, **labels), x=x)
    yield Case("LinearRegressor", _lazy("LinearRegressor", targets=5, **linear), x=x)
    machine = _lazy(
        "SVMRegressor",
        kernel_type="RBF",
        kernel_params=[0.03, 0.0, 3.0],
        n_supports=200,
        support_vectors=_floats(200 * _FEATURES),
        coefficients=_floats(200),
        rho=[0.1],
    )
    yield Case("SVMRegressor", machine, x=normal(f"m200 {_FEATURES}"))
    each = _floats(_FEATURES)
    yield Case("Scaler", _lazy("Scaler", offset=each, scale=each), x=x)
    yield Case("Normalizer", _lazy("Normalizer", norm="L2"), x=x)
    yield Case("Binarizer", _lazy("Binarizer"), x=x)
    imputer = _lazy("Imputer", imputed_value_floats=each, replaced_value_float=float("nan"))
    yield Case("Imputer", imputer, x=x)
    nodes = "y = ai.onnx.ml.ArrayFeatureExtractor(x, i)"
    yield Case("ArrayFeatureExtractor", nodes, x=x, i=list(range(0, _FEATURES, 3)))


def _tables() -> Iterator[Case]:
    for count in (20, 20000):
        numbers = list(range(count))
        texts = [f"w{i}" for i in numbers]
        keys = [7919 * i % 100003 for i in numbers]
        encoder = _lazy("LabelEncoder", keys_int64s=keys, values_int64s=numbers)
        yield Case(f"LabelEncoder of {count} integers", encoder, x=integers("m10000", 0, 100003))
        encoder = _lazy("LabelEncoder", keys_strings=texts, values_int64s=numbers)
        yield Case(f"LabelEncoder of {count} strings", encoder, x=words("m2000", count))
        encoder = _lazy("LabelEncoder", keys_int64s=numbers, values_strings=texts)
        yield Case(f"LabelEncoder to {count} strings", encoder, x=integers("m2000", 0, count))
    encoder = _lazy("OneHotEncoder", cats_int64s=list(range(50)))
    yield Case("OneHotEncoder", encoder, x=integers("m2000 1", 0, 50))
    encoder = _lazy("OneHotEncoder", cats_strings=[f"w{i}" for i in range(50)])
    yield Case("OneHotEncoder of strings", encoder, x=words("m2000 1", 50))
    pool = [*range(10000), *(n for i in range(10000) for n in divmod(i, 100))]
    grams = {
        "mode": "TFIDF",
        "min_gram_length": 1,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "ngram_counts": [0, 10000],
        "ngram_indexes": list(range(20000)),
        "weights": _floats(20000),
    }
    vectorizer = _lazy("TfIdfVectorizer", pool_int64s=pool, **grams)
    yield Case("TfIdfVectorizer", vectorizer, x=integers("n8 t200", 0, 300))
    vectorizer = _lazy("TfIdfVectorizer", pool_strings=[f"w{i}" for i in pool], **grams)
    yield Case("TfIdfVectorizer of strings", vectorizer, x=words("n8 t200", 300))
    texts_in = words("m2000", 500)
    yield Case("StringConcat", "y = StringConcat(a, b)", a=texts_in, b=texts_in)
    yield Case("StringSplit", 'y, yc = StringSplit<delimiter="1">(x)', x=texts_in)
    yield Case("RegexFullMatch", 'y = RegexFullMatch<pattern="w[0-4]+">(x)', x=texts_in)
    yield Case("Equal strings", "y = Equal(a, b)", a=texts_in, b=texts_in)


def cases() -> Iterator[Case]:
    yield from _models()
    yield from _tables()
