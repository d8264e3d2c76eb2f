#pragma once

#include <string>
#include <variant>

#include "ir/graph.h"

namespace heddle::passes {

// The part of a module that a constraint comes from. It becomes text only if there is an error.
struct Origin {
  const ir::Function* function = nullptr;
  std::variant<const ir::Node*, const ir::Value*, const ir::Output*> part;
};

// As `node "attn/scores" in @main`. An annotation or a copy that has no sources of its own is
// described by what it wraps.
std::string Describe(const Origin& origin);

}  // namespace heddle::passes
