// What the models of ai.onnx.ml share. They take a row of features for each sample, and give a row
// of scores.

#pragma once

#include <string_view>

#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// Constants. Integers are i64s.
Term Vector(NodeContext& c, DType dtype, const Floats& values);
Term Vector(NodeContext& c, const Ints& values);

// The input as a matrix of floats. A vector is one sample.
Term Features(NodeContext& c);

// Adds a number to the scores of each target, if any are given.
Term AddOffsets(NodeContext& c, const Term& scores, const Floats& offsets);

// `transform` is a value of the attribute post_transform.
Term TransformScores(const Term& scores, std::string_view transform);

// The scores of two classes, from a column with that of the second: a probability or a margin.
Term BothClasses(NodeContext& c, const Term& score, bool is_margin);

// The classes' labels, from the attribute `integers` unless they are strings.
Term Labels(NodeContext& c, std::string_view integers);

// The label of each sample's best class, and its transformed scores. The best has the highest
// score, or else the most `votes`.
Outputs Classify(NodeContext& c, const Term& labels, const Term& scores,
                 const std::optional<Term>& votes = std::nullopt);

}  // namespace heddle::frontend::onnx_import
