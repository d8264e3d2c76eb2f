// A matrix unit is an instruction that adds the product of two small matrices to a third:
//
//   sums[m, n] += a[m, k] * b[k, n]
//
// Each is a row of one table. Schedules choose among the rows by what those say, code generators
// print a row's spelling, and targets/schedule/plain_mma.h derives its meaning in plain loops.

#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "ir/expr.h"

namespace heddle::loop {

// Says which element of a matrix each thread holds at each place of its fragment. The thread's
// number and the place are each written in digits, the lowest first, and every digit moves along
// one dimension of the matrix.
struct FragmentLayout {
  struct Digit {
    int base;
    int dimension;  // 0 down the rows, and 1 across the columns.
    int stride;     // If it is 0, the threads that differ only in this digit hold the same.
  };
  using Digits = std::vector<Digit>;
  using Position = std::array<ir::Expr, 2>;

  // How many values `digits` have: in all, or counting only those that move along `dimension`.
  static int Count(const Digits& digits, std::optional<int> dimension = std::nullopt);
  // The value of `digits` at `position`. Given a dimension, it leaves out those of the other.
  static ir::Expr Number(const Digits& digits, const Position& position,
                         std::optional<int> dimension = std::nullopt);

  Position PositionOf(const ir::Expr& thread, const ir::Expr& place) const;

  Digits threads;
  Digits places;
};

struct Fragment {
  DType dtype;
  FragmentLayout layout;

  int size() const { return FragmentLayout::Count(layout.places); }  // For each thread.
};

struct MatrixUnit {
  std::string_view name;
  std::string_view feature;  // What a machine must have, in its target's words.
  int m;
  int n;
  int k;
  Fragment sums;
  Fragment a;
  Fragment b;
  double rate;  // Its products in a given time, over those of f32 FMA on the same chip.

  // An LLVM intrinsic, or a function of a GPU's dialect.
  std::string_view spelling;
  bool takes_b_first = false;
  bool accumulates = true;  // If not, it gives only the product, and an addition follows.

  // Whether it works asynchronously, on operands in shared memory. Those have no threads in their
  // layouts. Each is two runs of 16 bytes along k, and a run is dense across the rows or columns.
  bool reads_shared = false;

  // Whether it has registers of its own, which hold the sums until kDrainSums. Its operands are in
  // memory too, with a run for each value of their layouts' last digit.
  bool holds_sums = false;
  bool reads_memory() const { return reads_shared || holds_sums; }

  // How many consecutive places of `sums` an element has, each for its own slice of k.
  int slices() const { return sums.size() * threads() / (m * n); }

  // How many threads take part. They are consecutive, and must all get there.
  int threads() const { return FragmentLayout::Count(sums.layout.threads); }
};

// The fastest come first.
std::span<const MatrixUnit> MatrixUnits();

// The first of `units` for operands of these types, or null.
const MatrixUnit* FindUnit(std::span<const MatrixUnit* const> units, DType a, DType b);

}  // namespace heddle::loop
