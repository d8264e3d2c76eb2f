// Attention for one query, as in a decoder's step. Each key and value is used once, so the work is
// to read them, and packing them into panels would cost more than the products do.

#pragma once

#include <optional>
#include <span>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// A program that equals another wherever `condition` holds. It has the same inputs.
struct SpecialCase {
  ir::Expr condition;
  te::Program program;
};

// If the `clusters` of `program` end in attention whose keys may far outnumber its queries, returns
// the case of one query.
std::optional<SpecialCase> CaseOfOneQuery(const te::Program& program,
                                          std::span<const Cluster> clusters);

// Schedules a sum of products to read its larger operand once, where it lies, for all of the rows
// that share it: the heads of a group. Returns nothing unless that has short, contiguous runs.
std::optional<Nest> ScheduleOneQuery(Stage stage, const Machine& machine);

}  // namespace heddle::cpu
