// The loop IR. A schedule makes it from a tensor expression, and a code generator prints it with
// no further decisions.
//
// A buffer is a variable whose type is that of its elements. An expression may have several lanes.
// Evaluation is eager, so where a tensor expression has an If, a load here has a predicate.

#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace heddle::loop {

using ir::Expr;

// buffer[index], with as many lanes as `index`. Lanes where `predicate` is false are zero, and
// touch no memory. The operands are these three.
Expr Load(const Expr& buffer, const Expr& index, const Expr& predicate = ir::Bool(true));
// base, base + stride, base + 2 * stride, ...
Expr Ramp(const Expr& base, const Expr& stride, int lanes);
// `count` lanes of `vector`, from `first` on. The node's payload is `first`.
Expr Lanes(const Expr& vector, int first, int count);
// Whether any lane of `mask` is true.
Expr Any(const Expr& mask);
// Zero. Makes the function return the failure `fail` if the scalar `condition` holds.
Expr FailIf(const Expr& fail, const Expr& condition);

struct Stmt;
using Stmts = std::vector<Stmt>;

// Runs `body` for var = begin, ..., end - 1.
struct For {
  Expr var;
  Expr begin;
  Expr end;
  Stmts body;
};

struct If {
  Expr condition;
  Stmts then;
  Stmts otherwise;
};

// Names a value for the rest of the block.
struct Let {
  Expr var;
  Expr value;
};

// Sets local variables, which live in registers. All values are computed before any is assigned.
struct Assign {
  std::vector<Expr> vars;
  std::vector<Expr> values;
};

struct Store {
  Expr buffer;
  Expr index;
  Expr value;
  Expr predicate = ir::Bool(true);
};

// Makes `view` the buffer that starts at buffer[offset] if `valid`, and otherwise one of `extent`
// zeros. This takes the test for padding out of an inner loop.
struct View {
  Expr view;
  Expr buffer;
  Expr offset;
  Expr valid;
  int64_t extent = 0;
};

// Asks for buffer[index] in the second-level cache. The index may lie outside the buffer.
struct Prefetch {
  Expr buffer;
  Expr index;
  bool for_store = false;  // Whether other cores should give up their copies.
};

// Adds to each lane of the local variable `sums` the dot product of `a` and that lane's part of
// `b`. With n lanes in `a`, which fill 32 bits:
//
//   sums[i] += a[0] * b[n * i] + ... + a[n - 1] * b[n * i + n - 1]
//
// The products are taken in the type of `sums`, so none saturates.
struct VectorMma {
  Expr sums;
  Expr a;
  Expr b;
};

// The 32 threads of a warp, which must all get here, add the product of two matrices of 16-bit
// floats to one of f32. Each thread has the elements that PTX gives it for mma.m16n8k16, in order.
struct Mma {
  std::vector<Expr> sums;  // 4 of a 16 by 8 matrix. Each is one lane of a local variable.
  std::vector<Expr> a;     // 8 of a 16 by 16 matrix, as vectors that lie end to end.
  std::vector<Expr> b;     // 4 of a 16 by 8 matrix, likewise.
};

// Waits for all threads of a GPU block, and makes what they have stored visible to one another.
struct Barrier {};

// Assigns `var` the `value` of the thread whose number differs from this one's by the bits of
// `distance`. Both are in one warp, and all of that warp's threads must get here.
struct Shuffle {
  Expr var;
  Expr value;
  int distance = 0;
};

struct Stmt {
  template <typename T>
  Stmt(T stmt) : node(std::move(stmt)) {}

  std::variant<For, If, Let, Assign, Store, View, Prefetch, VectorMma, Mma, Barrier, Shuffle> node;
};

void Append(Stmts& block, Stmts more);
// `then` or `otherwise`, with no test if `condition` is a constant.
Stmts Branch(const Expr& condition, Stmts then, Stmts otherwise = {});

// A kernel: `body` runs once for each value of `task` below `tasks`, in any order or in parallel.
struct Function {
  struct Scratch {
    Expr buffer;
    Expr elements;
  };

  std::string name;
  std::vector<Expr> buffers;  // A buffer that is written overlaps no other.
  std::vector<Expr> symbols;
  std::vector<Scratch> scratch;       // Private to a task. On a GPU, it is shared memory.
  std::vector<std::string> failures;  // The text of each kFail.
  Expr task;
  Expr tasks;
  Stmts body;
  // On a GPU, a task is a block, whose threads each run the body.
  Expr thread;
  int threads = 0;

  // Where scratch buffer `index` starts if all lie end to end, each on a cache line.
  Expr ScratchOffset(size_t index) const;
};

// Every expression at the top of a statement, in order.
std::vector<Expr> Expressions(const Stmts& block);

// For people to read.
std::string ToString(const Function& function);

}  // namespace heddle::loop
