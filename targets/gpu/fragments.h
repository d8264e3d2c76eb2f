#pragma once

#include <vector>

#include "targets/gpu/slices.h"

namespace heddle::gpu {

// Which elements of a block's tile each thread sums on a matrix unit, and the instructions for
// that.
//
// Which k and which columns those of an instruction stand for is ours to choose. So a thread takes
// its k from whole runs, in one load each, and its columns adjoin in vectors of `lanes()`.
class Fragments {
 public:
  // The variable for a vector of the thread's sums.
  using Sums = absl::FunctionRef<Expr(int row, int vector)>;

  Fragments(const Tiling& tiling, DType result, const Expr& thread, ir::Simplifier& ranges);

  // A thread's own.
  int rows() const { return Own(kDown); }
  int vectors() const { return Own(kAcross) / lanes_; }
  int lanes() const { return lanes_; }

  // Places in the tile: of a row of this thread's, of the first column of one of its vectors, and
  // of the column that a position in a slice holds.
  Expr Row(int row) const;
  Expr Column(int vector) const;
  Expr ColumnAt(const Expr& position) const;

  // Adds the product of one slice. A null operand stands for all ones, which gives the other's
  // sums. Then only the first instruction along that dimension is made.
  loop::Stmts Multiply(const Expr& slice, const Slices* left, const Slices* right, Sums sums) const;
  // How many rows or columns a thread has of one instruction.
  int PerInstruction(int dimension) const {
    return Layout::Count(unit_.sums.layout.places, dimension);
  }

 private:
  using Layout = loop::FragmentLayout;

  int Own(int dimension) const { return tiling_.Repeats(dimension) * PerInstruction(dimension); }
  // The first position of one of the instructions of this thread's group.
  Expr First(int dimension, int repeat) const;
  Expr ColumnOf(const Expr& group, const Expr& thread, const Expr& own) const;
  int Constant(const Expr& e) const {
    return static_cast<int>(ranges_.Simplify(e).AsInt().value());
  }
  std::vector<Expr> SumsOf(int down, int across, Sums sums) const;
  // Adds to `loads` the runs that are not yet in `loaded`.
  std::vector<Expr> OperandOf(int dimension, int repeat, int step, const Expr& slice,
                              const Slices* slices, ExprMap& loaded, loop::Assign& loads) const;

  const Tiling& tiling_;
  const loop::MatrixUnit& unit_ = *tiling_.unit;
  int lanes_;
  Expr group_;
  Expr member_;  // Of that group.
  ir::Simplifier& ranges_;
};

}  // namespace heddle::gpu
