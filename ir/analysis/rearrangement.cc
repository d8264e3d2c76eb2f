#include "ir/analysis/rearrangement.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::te {
namespace {

using Dimensions = std::span<const Rearrangement::Dimension>;

// Loops have at least this many turns, if the whole has.
constexpr size_t kFewestInBlock = 64;

// Copies a block for each point of `outer`, and returns where the last one ends.
template <size_t kBytes>
std::byte* CopyBlocks(Dimensions outer, std::span<const int64_t> block, const std::byte* from,
                      std::byte* to) {
  constexpr auto kStep = static_cast<int64_t>(kBytes);
  if (outer.empty()) {
    for (const int64_t offset : block) to = std::copy_n(from + offset * kStep, kBytes, to);
    return to;
  }
  for (int64_t i = 0; i < outer[0].extent; ++i)
    to = CopyBlocks<kBytes>(outer.subspan(1), block, from + i * outer[0].stride * kStep, to);
  return to;
}

}  // namespace

std::optional<Rearrangement> Rearrangement::Of(const Tensor& compute) {
  const Expr& read = compute.body();
  if (!read.is(ir::ExprKind::kRead) || BitWidth(read.dtype()) < 8) return std::nullopt;
  Rearrangement moves = {.source = Tensor::ReadBy(read)};
  ir::ExprMap origin;
  for (const Axis& axis : compute.axes()) {
    if (axis.extent.AsInt() < 1) return std::nullopt;
    moves.dimensions.push_back({*axis.extent.AsInt(), 0});
    origin[axis.var] = 0;
  }
  for (int dim = 0; dim < moves.source.rank(); ++dim) {
    const std::optional<int64_t> size = moves.source.shape()[dim].AsInt();
    const std::optional<int64_t> start = Substitute(read.operand(dim), origin).AsInt();
    if (!size || !start) return std::nullopt;
    moves.first = moves.first * *size + *start;
    int64_t least = *start;
    int64_t most = *start;
    for (int i = 0; auto& [extent, stride] : moves.dimensions) {
      const std::optional<Expr> slope = ir::Stride(read.operand(dim), compute.axes()[i++].var);
      if (!slope || !slope->AsInt()) return std::nullopt;
      (*slope->AsInt() < 0 ? least : most) += *slope->AsInt() * (extent - 1);
      stride = stride * *size + *slope->AsInt();
    }
    if (least < 0 || most >= *size) return std::nullopt;
  }
  return moves;
}

void Rearrangement::Copy(const std::byte* from, std::byte* to) const {
  constexpr int64_t kLongestInBlock = 4 << 10;
  Dimensions outer = dimensions;
  std::vector<int64_t> block = {first};
  while (!outer.empty() && block.size() < kFewestInBlock &&
         outer.back().extent <= kLongestInBlock) {
    const int64_t more = std::ssize(block) * (outer.back().extent - 1);
    for (int64_t i = 0; i < more; ++i) block.push_back(block[i] + outer.back().stride);
    outer = outer.first(outer.size() - 1);
  }
  const int bits = BitWidth(source.dtype());
  (bits == 8    ? CopyBlocks<1>
   : bits == 16 ? CopyBlocks<2>
   : bits == 32 ? CopyBlocks<4>
                : CopyBlocks<8>)(outer, block, from, to);
}

}  // namespace heddle::te
