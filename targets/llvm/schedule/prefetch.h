#pragma once

#include <span>

#include "targets/llvm/schedule/workspace.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {

// How far ahead of its loads a tile asks for weights that it reads in one stream.
inline constexpr int64_t kPrefetchBytes = 3 << 10;

// Asks for the places where a tile will store, and for what its epilogue will read beside them.
// They may be in memory, or in the cache of a core that used them for an earlier tensor.
loop::Stmts PrefetchEpilogue(const Stage& stage, std::span<const ExprMap> rows, const Strip& strip,
                             const Workspace& workspace, ir::Simplifier ranges);

}  // namespace heddle::cpu
