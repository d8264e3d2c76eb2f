// The parts of attention. Queries, keys and values are [batch, heads, positions, features].

#pragma once

#include "frontends/common/term.h"

namespace heddle::frontend {

// From and to [batch, positions, heads * features].
Term SplitHeads(const Term& x, const Expr& heads);
Term MergeHeads(const Term& x);

// The scaled products of each query with each key, in a type that a mask cannot overflow. A scale
// of 0 stands for the reciprocal of the root of the features.
Term Scores(const Term& query, const Term& key, double scale);

// Sums the values by the softmax of their scores.
Term WeighValues(const Term& scores, const Term& value);

// Rotary embedding, by angles that are [batch, positions, pairs]. The two features of a pair are
// neighbours if `interleaved`, and otherwise `pairs` apart. Any further ones stay as they are.
Term RotatePairs(const Term& x, const Term& cosines, const Term& sines, bool interleaved);

}  // namespace heddle::frontend
