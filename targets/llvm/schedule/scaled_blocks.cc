#include "targets/llvm/schedule/scaled_blocks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/tensor.h"
#include "ir/analysis/scaled_blocks.h"
#include "ir/kernel/words.h"
#include "targets/llvm/schedule/prefetch.h"
#include "targets/llvm/schedule/roles.h"
#include "targets/llvm/schedule/rows.h"
#include "targets/llvm/schedule/vector_loops.h"
#include "targets/schedule/tile.h"
#include "targets/schedule/vectorize.h"

namespace heddle::cpu {
namespace {

constexpr int kWord = 4;            // The bytes that one lane of a unit multiplies.
constexpr int kStepsOfNibbles = 8;  // Their pairs of products add up to at most 30,720.
constexpr int kTilesPerTask = 16;
constexpr int64_t kColumnsPerTask = 96;

// The greatest that `codes` can be, if they are never negative.
std::optional<int64_t> Greatest(const Expr& codes) {
  if (codes.is(ExprKind::kAnd) && codes.operand(1).AsInt() > 0) return codes.operand(1).AsInt();
  if (codes.is(ExprKind::kCast) && BitWidth(codes.dtype()) >= 8 && codes.dtype() != DType::kI8) {
    if (const std::optional<int64_t> most = Greatest(codes.operand(0)); most && *most < 256)
      return most;
  }
  return codes.dtype() == DType::kU8 ? std::optional<int64_t>(255) : std::nullopt;
}

// The operands over the axes `row`, `column`, `block`, and `k` within that.
struct Factors {
  static std::optional<Factors> Of(Stage& stage, const Workspace& workspace) {
    const std::optional<Roles> roles = ChooseRoles(stage, workspace);
    if (!roles || !roles->constant || !roles->batch.empty()) return std::nullopt;
    const std::optional<te::Scaled> a = te::Scaled::Of(roles->a);
    const std::optional<te::Scaled> b = te::Scaled::Of(roles->b);
    if (!a || !b || a->zero != F32(0) || a->codes.dtype() != DType::kI8) return std::nullopt;
    std::vector<Axis> outer;
    std::vector<Axis> inner;
    for (const Axis& axis : stage.reduction->axes)
      (Contains(a->scale * b->scale * b->zero, axis.var) ? outer : inner).push_back(axis);
    ExprMap renamed;
    Factors f = {*a,
                 *b,
                 Flatten("row", roles->rows, renamed),
                 roles->column,
                 Flatten("block", outer, renamed),
                 Flatten("k", inner, renamed)};
    stage.axes = {f.row, f.column};
    stage.Substitute(renamed);
    ir::Simplifier ranges(std::array{f.row, f.column, f.block, f.k});
    for (Expr* e : {&f.a.codes, &f.a.scale, &f.b.codes, &f.b.zero, &f.b.scale})
      *e = ranges.Simplify(Substitute(*e, renamed));
    const bool suits = f.a.codes.is(ExprKind::kLoad) && f.block.extent.AsInt() &&
                       ir::Stride(IndexOf(f.a.codes), f.k.var) == 1 && Greatest(f.b.codes) < 256 &&
                       Greatest(f.b.codes) && LoadsOf({&f.b.codes, 1}).size() == 1 &&
                       f.k.extent.AsInt().value_or(1) % (2 * kWord) == 0 &&
                       *f.k.extent.AsInt() <= 256;
    return suits ? std::optional(f) : std::nullopt;
  }

  te::Scaled a;
  te::Scaled b;
  Axis row;
  Axis column;
  Axis block;
  Axis k;
};

const loop::MatrixUnit* UnitFor(const Machine& machine) {
  for (const loop::MatrixUnit* unit : machine.units) {
    if (unit->m == 1 && unit->a.dtype == DType::kI8) return unit;
  }
  return FindUnit(machine.saturating_units, DType::kI8, DType::kU8);
}

enum class Part { kWhole, kLow, kHigh };  // Of a byte.

// A tile has two accumulators in each cell: the block's, and the total.
class ScaledProduct {
 public:
  ScaledProduct(const Stage& stage, const Factors& factors, const loop::MatrixUnit& unit,
                Workspace& workspace)
      : stage_(stage),
        f_(factors),
        unit_(unit),
        workspace_(workspace),
        height_(workspace.machine().registers >= 32 ? 6 : 4),
        strip_{ir::Var("place"), 0, 2, unit.n},
        panels_(BlocksOf(f_.column.extent, width())),
        has_nibbles_(Greatest(f_.b.codes) < 16),
        shift_(IsSigned(unit.b.dtype) && !has_nibbles_ ? 128 : 0) {
    if (shift_ != 0) f_.b.zero = f_.b.zero - F32(shift_);
    const std::optional<double> zero = f_.b.zero.AsFloat();
    if (zero && std::fabs(*zero) < 256 && *zero == std::round(*zero))
      whole_zero_ = static_cast<int64_t>(*zero);
  }

  Nest Schedule(PlanBuilder& plan) && {
    AddSums(plan);
    PackCodes();
    PackParameters();
    stage_.Substitute({{f_.column.var, panels_.var * width() + strip_.axis}});

    const int64_t panels = EvenBlockSize(*panels_.extent.AsInt(), kColumnsPerTask / width());
    const Axis down = BlocksOf(f_.row.extent, int64_t{kTilesPerTask} * height_);
    const Axis across = BlocksOf(panels_.extent, panels);
    ranges_ = ir::Simplifier(std::array{down, across, panels_});
    const Expr top = down.var * (kTilesPerTask * height_);
    const Expr rows = ranges_.Simplify(Min(f_.row.extent - top, kTilesPerTask * height_));
    const Expr first = across.var * panels;
    if (const int64_t spare = *f_.column.extent.AsInt() % width(); spare != 0)
      strip_.count = Min(f_.column.extent - panels_.var * width(), width());
    return {{down, across},
            {loop::For{panels_.var, first, ranges_.Simplify(Min(first + panels, panels_.extent)),
                       Tiles(top, rows)}}};
  }

 private:
  int width() const { return strip_.vectors * strip_.lanes; }
  bool is_narrow() const { return unit_.sums.dtype == DType::kI16; }

  // With a whole zero point, each block's sums start from its share. Otherwise that is a float.
  void AddSums(PlanBuilder& plan) {
    const Expr buffer = plan.NewTemporary("sums", whole_zero_ ? DType::kI32 : DType::kF32,
                                          f_.row.extent * f_.block.extent);
    const Expr sum = te::Sum(Cast(DType::kI32, f_.a.codes), {f_.k});
    sums_ = loop::Load(buffer, f_.row.var * f_.block.extent + f_.block.var);
    Stage stage = MakeStage({f_.row, f_.block}, buffer, IndexOf(sums_),
                            whole_zero_ ? sum * I32(-*whole_zero_) : -Cast(DType::kF32, sum));
    Normalize(stage);
    plan.AddStep(ScheduleVectorLoops(std::move(stage), workspace_, /*parallel=*/true), 0);
  }

  // A byte holds the nibbles of two steps of the unit, so a mask and a shift give both operands.
  void PackCodes() {
    const int steps = has_nibbles_ ? 2 : 1;
    group_ = ir::MakeAxis("group", *f_.k.extent.AsInt() / (int64_t{steps} * kWord));
    const Axis place = ir::MakeAxis("place", width());
    const Axis part = ir::MakeAxis("part", kWord);
    const std::array axes = {panels_, f_.block, group_, place, part};
    ir::Simplifier ranges(axes);
    const auto code = [&](int step) {
      const Expr column = panels_.var * width() + place.var;
      const Expr k = (group_.var * steps + step) * kWord + part.var;
      return Cast(DType::kI32, ranges.Simplify(Substitute(
                                   f_.b.codes, {{f_.column.var, column}, {f_.k.var, k}})));
    };
    const Expr byte = has_nibbles_ ? code(0) + code(1) * I32(16) : code(0) - I32(shift_);
    codes_ =
        Substitute(workspace_.Pack(Cast(DType::kU8, byte), axes), {{place.var, 0}, {part.var, 0}});
  }

  void PackParameters() {
    const std::array axes = {panels_, f_.block, Axis{strip_.axis, width()}};
    ir::Simplifier ranges(axes);
    // They keep their stored width, or become bytes if they are packed tighter than that.
    for (Expr* e : {&f_.b.scale, &f_.b.zero}) {
      *e = ranges.Simplify(Substitute(*e, {{f_.column.var, panels_.var * width() + strip_.axis}}));
      ExprMap packed;
      for (const Expr& load : LoadsOf({e, 1})) packed[load] = workspace_.Pack(load, axes);
      if (packed.size() == 1 && Greatest(te::Uncast(*e)) < 16 && Greatest(te::Uncast(*e)))
        packed = {{*e, Cast(DType::kF32, workspace_.Pack(Cast(DType::kU8, te::Uncast(*e)), axes))}};
      *e = Substitute(*e, packed);
    }
  }

  // A decoder has a row for each sequence, so the fewest get code of their own.
  loop::Stmts Tiles(const Expr& top, const Expr& rows) {
    const Axis tile = ir::MakeAxis("tile", ranges_.Simplify(FloorDiv(rows, height_)));
    loop::Stmts block;
    if (tile.extent != 0)
      block = Loops({&tile, 1}, Rows(top + tile.var * height_, height_, height_));
    loop::Append(
        block,
        LastRows(ranges_.Simplify(FloorMod(rows, height_)), std::array{1, 2, height_ - 1}, ranges_,
                 std::bind_front(&ScaledProduct::Rows, this, top + tile.extent * height_)));
    return block;
  }

  // Computes `count` rows from `first` on.
  loop::Stmts Rows(const Expr& first, const Expr& count, int height) {
    Tile tile(stage_, RowsOfTile(f_.row, first, count, height), strip_, ranges_);
    loop::Assign start;
    loop::Assign scale;
    for (int row = 0; row < height; ++row) {
      for (int vector = 0; vector < strip_.vectors; ++vector) {
        Expr sum = Cast(DType::kF32, start.vars.emplace_back(ir::Var("dot", DType::kI32, unit_.n)));
        start.values.push_back(Broadcast(whole_zero_ ? tile.InRow(sums_, row) : I32(0), unit_.n));
        if (!whole_zero_) sum = Fma(OfColumns(f_.b.zero, vector), tile.InRow(sums_, row), sum);
        const Expr& total = scale.vars.emplace_back(tile.Accumulators(row, vector)[0]);
        scale.values.push_back(
            Fma(sum * OfColumns(f_.b.scale, vector), tile.InRow(f_.a.scale, row), total));
      }
    }
    const auto pass = [&](const std::vector<Part>& parts, int weight) {
      return Pass(tile, start.vars, parts, weight);
    };
    // Sums of 16 bits cannot take whole bytes, so those go a nibble at a time.
    const loop::Stmts sums = has_nibbles_ ? pass({Part::kLow, Part::kHigh}, 1)
                             : is_narrow()
                                 ? loop::Sequence({pass({Part::kHigh}, 16), pass({Part::kLow}, 1)})
                                 : pass({Part::kWhole}, 1);
    return loop::Sequence({{tile.Start()},
                           Loops({&f_.block, 1}, loop::Sequence({{start}, sums, {scale}})),
                           tile.Finish()});
  }

  // Adds to `dots` the products of these `parts` of a block's bytes. A narrow unit sums a run of
  // them in halves, and another then adds those up, times `weight`.
  loop::Stmts Pass(Tile& tile, const std::vector<Expr>& dots, const std::vector<Part>& parts,
                   int weight) const {
    const int64_t run = std::gcd(*group_.extent.AsInt(), kStepsOfNibbles / std::ssize(parts));
    return Unrolled(BlocksOf(group_.extent, run), 1, [&](const Expr& number, int) {
      const auto multiply = [&](const std::vector<Expr>& sums) {
        loop::Stmts block;
        for (int64_t i = 0; i < run; ++i)
          loop::Append(block, Multiply(tile, sums, number * run + i, parts));
        return block;
      };
      if (!is_narrow()) return multiply(dots);
      loop::Assign clear;
      loop::Stmts widen;
      for (const Expr& dot : dots) {
        const Expr& halves = clear.vars.emplace_back(ir::Var("halves", DType::kI16, 2 * unit_.n));
        clear.values.push_back(Broadcast(ir::Int(DType::kI16, 0), 2 * unit_.n));
        widen.emplace_back(
            loop::Mma{loop::FindUnit(workspace_.machine().units, DType::kI16, DType::kI16),
                      {dot},
                      {Broadcast(ir::Int(DType::kI16, weight), 2)},
                      {halves}});
      }
      return loop::Sequence({{clear}, multiply(clear.vars), widen});
    });
  }

  // A step of the unit in each cell, for each of the `parts` of one group's bytes.
  loop::Stmts Multiply(Tile& tile, const std::vector<Expr>& sums, const Expr& group,
                       const std::vector<Part>& parts) const {
    const Expr place = ir::Simplify(Substitute(IndexOf(codes_), {{group_.var, group}}));
    loop::Stmts block;
    const bool is_first_read = parts.back() != Part::kLow;
    for (int line = 0; is_first_read && line < width() * kWord; line += kCacheLineBytes)
      block.emplace_back(loop::Prefetch{BufferOf(codes_), place + line + kPrefetchBytes});
    for (Expr step = group * std::ssize(parts); const Part part : parts) {
      const Expr word = Substitute(IndexOf(f_.a.codes), {{f_.k.var, step * kWord}});
      for (int cell = 0; cell < std::ssize(sums); ++cell) {
        const Expr index = tile.InRow(word, cell / strip_.vectors);
        block.emplace_back(
            loop::Mma{&unit_,
                      {sums[cell]},
                      {loop::Load(BufferOf(f_.a.codes), loop::Ramp(index, 1, kWord))},
                      {Weights(place + cell % strip_.vectors * unit_.b.size(), part)}});
      }
      step = step + 1;
    }
    return block;
  }

  Expr Weights(const Expr& place, Part part) const {
    Expr bytes = loop::Load(BufferOf(codes_), loop::Ramp(place, 1, unit_.b.size()));
    if (part == Part::kLow) bytes = Make(ExprKind::kAnd, {bytes, ir::Int(DType::kU8, 15)});
    if (part == Part::kHigh) bytes = Make(ExprKind::kShr, {bytes, ir::Int(DType::kU8, 4)});
    return Cast(unit_.b.dtype, bytes);
  }

  Expr OfColumns(const Expr& parameter, int vector) const {
    const Expr lane = ir::Var("lane");
    const Expr own = Substitute(parameter, {{strip_.axis, vector * strip_.lanes + lane}});
    return Vectorizer(lane, strip_.lanes, ir::Bool(true)).Vectorize(ir::Simplify(own));
  }

  Stage stage_;
  Factors f_;
  const loop::MatrixUnit& unit_;
  Workspace& workspace_;
  int height_;
  Strip strip_;
  Axis panels_;
  bool has_nibbles_;
  int shift_;  // What is taken from the codes and their zero point, for a unit of signed bytes.
  std::optional<int64_t> whole_zero_;
  Expr sums_;   // A load, by row and block.
  Axis group_;  // Counts a block's packed vectors.
  Expr codes_;  // A load of the first byte of one.
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> ScheduleScaledBlocks(const Stage& stage, PlanBuilder& plan,
                                         Workspace& workspace) {
  Stage own = stage;
  const std::optional<Factors> factors = Factors::Of(own, workspace);
  const loop::MatrixUnit* unit = factors ? UnitFor(workspace.machine()) : nullptr;
  if (!unit) return std::nullopt;
  return ScaledProduct(own, *factors, *unit, workspace).Schedule(plan);
}

}  // namespace heddle::cpu
