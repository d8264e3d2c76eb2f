// The kernel IR. A schedule makes it from a tensor expression, and a code generator prints it with
// no further decisions. ir/text/kernel_printer.h has its text form.
//
// A buffer is a variable whose type is that of its elements. An expression may have several lanes.
// Evaluation is eager, so where a tensor expression has an If, a load here has a predicate.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/kernel/matrix_unit.h"

namespace heddle::loop {

using ir::Expr;

// buffer[index], with as many lanes as `index`. Lanes where `predicate` is false are zero, and
// touch no memory. The operands are these three.
Expr Load(const Expr& buffer, const Expr& index, const Expr& predicate = ir::Bool(true));
// base, base + stride, base + 2 * stride, ...
Expr Ramp(const Expr& base, const Expr& stride, int lanes);
// `count` lanes of `vector`, from `first` on. The node's payload is `first`.
Expr Lanes(const Expr& vector, int first, int count);
// Half of the lanes of `a` and `b`, in runs of `run` that alternate between the two. They are the
// even runs of each, or else the odd ones. So the two halves together transpose pairs of runs:
//
//   Zip([a0 a1 a2 a3], [b0 b1 b2 b3], 1, false)  =>  [a0 b0 a2 b2]
//
// The node's payload is `run`, negated for the odd ones.
Expr Zip(const Expr& a, const Expr& b, int run, bool odd);
// The operand, and the lane of that, from which one lane of a zip comes.
std::pair<int, int> SourceInZip(const Expr& zip, int lane);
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

// One instruction of a matrix unit. Each list is a thread's fragment, as vectors that lie end to
// end. Those of `sums` are local variables, or single lanes of them. If the unit reads memory, an
// operand is instead a load of its first element, and the distance between its runs. If it holds
// its sums, none are given.
struct Mma {
  const MatrixUnit* unit = nullptr;
  std::vector<Expr> sums;
  std::vector<Expr> a;
  std::vector<Expr> b;
};

// The variable that a part of an Mma's sums lies in.
inline const Expr& VariableOf(const Expr& sums) {
  return sums.is(ir::ExprKind::kLanes) ? sums.operand(0) : sums;
}

// Waits for all threads of a GPU block, and makes what they have stored visible to one another.
struct Barrier {};

// Assigns `var` the `value` of the thread whose number differs from this one's by the bits of
// `distance`. Both are in one warp, and all of that warp's threads must get here.
struct Shuffle {
  Expr var;
  Expr value;
  int distance = 0;
};

// Starts or awaits work that goes on beside the threads. A *place* is given as a load of its first
// element. A CPU has only the last kind.
struct Async {
  enum Kind : uint8_t {
    kCopy,          // (shared place, place, valid): 16 aligned bytes, or as many zeros.
    kCommitCopies,  // Ends a group of this thread's copies.
    kAwaitCopies,   // (count): waits until at most so many groups are under way.
    kInitSignal,    // (shared place of a u64)
    kCopyInBulk,    // (shared place, place, bytes, signal): ends one phase of that signal.
    kAwaitSignal,   // (signal, parity of the phase)
    kFence,         // Shows this thread's stores to the units that read shared memory themselves.
    kStartMmas,     // These three are for such a unit, as the first three are for copies.
    kCommitMmas,
    kAwaitMmas,  // (count)
    kClaimSums,  // (local variable): it may be read from here on.
    kDrainSums,  // (place): stores the sums that a unit holds, row by row. It then has zeros.
  };
  struct Signature {
    std::string_view name;
    std::string_view operands;  // A letter each: place, bool, i64, constant or variable.
  };
  static std::span<const Signature> Signatures();  // By kind.

  const Signature& signature() const { return Signatures()[kind]; }

  Kind kind;
  std::vector<Expr> operands;
};

struct Stmt {
  template <typename T>
  Stmt(T stmt) : node(std::move(stmt)) {}

  std::variant<For, If, Let, Assign, Store, View, Prefetch, Mma, Barrier, Shuffle, Async> node;
};

void Append(Stmts& block, Stmts more);
Stmts Sequence(std::initializer_list<Stmts> blocks);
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

// A unit that holds its sums, if `block` uses one.
const MatrixUnit* UnitThatHoldsSums(const Stmts& block);

// Every expression at the top of a statement, in order.
std::vector<Expr> Expressions(const Stmts& block);

}  // namespace heddle::loop
