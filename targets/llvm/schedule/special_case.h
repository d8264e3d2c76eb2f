// A schedule is chosen for a dynamic size of some tens. Where a size of 1 is common and calls for
// another, a kernel has steps for that case too, and each run takes one set.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// A program that equals another wherever `condition` holds. It has the same inputs.
struct SpecialCase {
  ir::Expr condition;
  te::Program program;
  ExprMap sizes;  // What the condition implies.
};

// If the `clusters` of `program` end in attention whose keys may far outnumber its queries, returns
// the case of one query.
std::optional<SpecialCase> CaseOfOneQuery(const te::Program& program,
                                          std::span<const Cluster> clusters);

// If they end in a product of matrices, returns the cases in which either may be a vector. Packing
// the other would then cost more than the products.
std::vector<SpecialCase> CasesOfVectors(const te::Program& program,
                                        std::span<const Cluster> clusters,
                                        const absl::flat_hash_set<te::Tensor>& constants);

}  // namespace heddle::cpu
