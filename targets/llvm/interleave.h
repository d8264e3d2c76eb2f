#pragma once

#include <span>
#include <vector>

#include "ir/kernel/loop.h"

namespace heddle::cpu {

// Some statements from the front of a block, and an order in which to compute what they store.
struct Interleaved {
  size_t statements = 1;
  std::vector<ir::Expr> order;
};

// A math function or a requantisation is a chain of dependent instructions, and a core cannot look
// far enough ahead to overlap several. So where `block` starts with independent stores of such
// chains, this orders their instructions in turns. Any other statement stands alone, with no order.
Interleaved Interleave(std::span<const loop::Stmt> block);

// How many stores at the front of `block` have lanes that alternate in memory and leave no gaps, as
// those of an image's planes do in its pixels. They can be one store. Otherwise it is 0.
size_t CountWovenStores(std::span<const loop::Stmt> block);

}  // namespace heddle::cpu
