// The text form of the kernel IR. It is for tests and for people, and any release may change it.
//
//   kernel scale(x: f32, y: f32; n) task in (n + 3) // 4 {
//     let first = task * 4
//     let mask = ramp(first, 1, 4) < n
//     store y[ramp(first, 1, 4)] = load(x, ramp(first, 1, 4), mask) * x[0] where mask
//   }
//
// On a GPU, `, thread in 256` follows the tasks. Expressions are those of docs/text-ir.md, and
// those that ir/kernel/loop.h adds. The other statements are:
//
//   scratch panel: f32[64 * n]            Ahead of all others.
//   for i in 0, n { ... }
//   if i < n { ... } else { ... }
//   set sum, count = sum + x[i], count + 1
//   view row = x[i * 8] where i < n else 8
//   prefetch x[i]                         Or `prefetch_for_store`.
//   mma pmaddwd (sums) (a) (b)
//   shuffle theirs = mine, 16
//   barrier
//   await_copies(2)                       And the other kinds of `Async`.

#pragma once

#include <string>

#include "ir/kernel/loop.h"

namespace heddle::loop {

std::string ToString(const Function& function);

}  // namespace heddle::loop
