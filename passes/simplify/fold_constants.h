#pragma once

#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/rewrite.h"

namespace heddle::passes {

// op(constants)  =>  a constant
//
// A node stays, and so runs with the model, if its result would be larger than its operands or take
// long to find. All folds together also have a budget of memory, in proportion to the constants
// that the module came with. So a small model stays small, whatever it computes.
class ConstantFolder {
 public:
  explicit ConstantFolder(const ir::Module& module);

  ir::Replacement Fold(const ir::Node& node, ir::Builder& b);

 private:
  double bytes_left_;
};

}  // namespace heddle::passes
