// Two rewrites that give a stage better axes than its tensor has.

#pragma once

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// An output that reads a reduction by tiles is computed over that reduction's axes, so that it can
// be its epilogue and share its blocks:
//
//   out[y] = f(r[y // 4, y % 4])  =>  tiled[t, i] = f(r[t, i]), stored as out[t * 4 + i]
//
// The last tile may reach past the output's end. Returns what is to be computed for `output`.
te::Tensor OverTiles(const te::Tensor& output, PlanBuilder& plan);

// A convolution's groups may each have no more filters than a vector has lanes. Their axis is then
// merged with that of the filters, so that vectors run across groups.
void MergeNarrowGroups(Stage& stage, const Machine& machine);

}  // namespace heddle::cpu
