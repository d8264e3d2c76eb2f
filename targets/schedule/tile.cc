#include "targets/schedule/tile.h"

#include <ranges>

#include "absl/strings/str_cat.h"
#include "targets/schedule/vectorize.h"

namespace heddle::schedule {
namespace {

// The lanes of one vector of `strip` that exist.
Expr MaskOf(const Strip& strip, int vector) {
  if (!strip.count) return ir::Bool(true);
  const Expr left = ir::Simplify(strip.count - vector * strip.lanes);
  if (ir::CanProve(Le(strip.lanes, left))) return ir::Bool(true);
  const auto narrow = [](const Expr& e) { return Cast(DType::kI32, e); };
  return Lt(loop::Ramp(narrow(0), narrow(1), strip.lanes), narrow(Min(left, strip.lanes)));
}

// The point of a vector's first lane. A load that all lanes share is not masked, so a vector that
// turns out to have no points stands where the first one does.
Expr StartOf(const Strip& strip, int vector) {
  const int offset = vector * strip.lanes;
  if (!strip.count) return strip.first + offset;
  return strip.first + Select(Lt(offset, strip.count), 1, 0) * offset;
}

}  // namespace

std::optional<Expr> HoldsThroughout(const Expr& test, std::span<const Axis> axes) {
  if ((!test.is(ExprKind::kLt) && !test.is(ExprKind::kLe)) || test.node().touches_data ||
      test.operand(0).dtype() != DType::kI64) {
    return std::nullopt;
  }
  ExprMap worst;
  for (const Axis& axis : axes) {
    const std::optional<Expr> slope = ir::Stride(test.operand(0) - test.operand(1), axis.var);
    if (!slope || !slope->AsInt() || !ir::IsSizeExpr(axis.extent)) return std::nullopt;
    worst[axis.var] = *slope->AsInt() > 0 ? axis.extent - 1 : 0;
  }
  return Substitute(test, worst);
}

// One vector of one row.
class Tile::Cell {
 public:
  Cell(ExprMap bindings, ir::Simplifier& ranges, const Expr& lane, int lanes, const Expr& mask)
      : bindings_(std::move(bindings)), ranges_(ranges), lane_(lane), lanes_(lanes), mask_(mask) {}

  const Expr& mask() const { return mask_; }
  Expr Bind(const Expr& e) { return ranges_.Simplify(Substitute(e, bindings_)); }
  Vectorizer vectorizer(ExprMap vectors = {}) const {
    return {lane_, lanes_, mask_, std::move(vectors)};
  }

  loop::Stmts Store(const Stage& stage, const Expr& reduced, ExprMap vectors = {}) {
    const Expr exists = vectorizer().Vectorize(Bind(stage.exists));
    const bool by_lane = exists.lanes() > 1;
    if (by_lane) mask_ = And(mask_, exists);
    if (stage.reduction) vectors[stage.reduced] = reduced;
    Vectorizer v = vectorizer(std::move(vectors));
    const loop::Store store = {stage.buffer, v.VectorizeIndex(Bind(stage.index)),
                               Broadcast(v.Vectorize(Bind(stage.value)), lanes_), mask_};
    return loop::Branch(by_lane ? loop::Any(mask_) : exists, {store});
  }

 private:
  ExprMap bindings_;
  ir::Simplifier& ranges_;
  Expr lane_;
  int lanes_;
  Expr mask_;
};

Tile::Tile(const Stage& stage, std::vector<ExprMap> rows, const Strip& strip, ir::Simplifier ranges)
    : stage_(stage), rows_(std::move(rows)), strip_(strip), ranges_(std::move(ranges)) {
  ranges_.Bind({lane_, strip.lanes});
  accumulators_.resize(rows_.size() * strip.vectors);
  if (!stage.reduction) return;
  for (int cell = 0; std::vector<Expr>& components : accumulators_) {
    for (const Expr& source : stage.reduction->sources) {
      components.push_back(ir::Var(absl::StrCat("acc", cell++), source.dtype(), strip.lanes));
    }
  }
}

Tile::Cell Tile::At(int row, int vector, const Strip& strip, const ExprMap& point) {
  ExprMap bindings = rows_[row];
  bindings.insert(point.begin(), point.end());
  if (strip.axis) bindings[strip.axis] = StartOf(strip, vector) + lane_;
  return {std::move(bindings), ranges_, lane_, strip.lanes, MaskOf(strip, vector)};
}

Expr Tile::InRow(const Expr& e, int row) {
  Cell cell = At(row, 0, {});
  return cell.vectorizer().Vectorize(cell.Bind(e));
}

loop::Assign Tile::Start() { return Initialize(stage_.reduction->start()); }
loop::Assign Tile::StartLanes() { return Initialize(stage_.reduction->combiner.identities); }

loop::Assign Tile::Initialize(const std::vector<Expr>& state) {
  loop::Assign assign;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    for (int vector = 0; vector < strip_.vectors; ++vector) {
      Cell cell = At(row, vector, strip_);
      for (size_t i = 0; i < state.size(); ++i) {
        assign.vars.push_back(Accumulators(row, vector)[i]);
        assign.values.push_back(
            Broadcast(cell.vectorizer().Vectorize(cell.Bind(state[i])), strip_.lanes));
      }
    }
  }
  return assign;
}

loop::Assign Tile::Update(const te::Reduction& reduction, const Strip& strip,
                          const ExprMap& point) {
  const bool sums = reduction.combiner.AsSimple() == ExprKind::kAdd;
  const bool along_reduction =
      std::ranges::find(reduction.axes, strip.axis, &Axis::var) != reduction.axes.end();
  loop::Assign assign;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    for (int vector = 0; vector < strip.vectors; ++vector) {
      Cell cell = At(row, vector, strip, point);
      Vectorizer v = cell.vectorizer();
      const Expr condition = v.Vectorize(cell.Bind(reduction.condition));
      std::vector<Expr> sources;
      for (const Expr& source : reduction.sources)
        sources.push_back(v.Vectorize(cell.Bind(source), condition));

      const std::vector<Expr>& state = Accumulators(row, vector);
      const Expr& term = sources[0];
      const std::vector<Expr> next =
          sums && IsFloat(term.dtype()) && term.is(ExprKind::kMul)
              ? std::vector{Fma(term.operand(0), term.operand(1), state[0])}
              : reduction.combiner.Apply(state, sources);
      // A masked lane of a result is never stored, but one of a reduction axis must not count.
      const Expr counts = along_reduction ? And(condition, cell.mask()) : condition;
      for (size_t i = 0; i < state.size(); ++i) {
        assign.vars.push_back(state[i]);
        assign.values.push_back(Broadcast(Select(counts, next[i], state[i]), strip.lanes));
      }
    }
  }
  return assign;
}

loop::Stmts Tile::Multiply(const te::Reduction& reduction, const loop::MatrixUnit& unit,
                           const ExprMap& point) {
  const Expr& a = reduction.sources[0].operand(0).operand(0);
  const Expr& b = reduction.sources[0].operand(1).operand(0);
  const int lanes = unit.b.size();
  const Expr lane = ir::Var("lane");
  Vectorizer vectorizer(lane, lanes, ir::Bool(true));
  loop::Stmts block;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    const int part = row % unit.m;
    std::vector<Expr> runs;
    for (int i = row - part; i < row - part + unit.m; ++i) {
      const Expr first = InRow(Substitute(IndexOf(a), point), i);
      runs.push_back(loop::Load(BufferOf(a), loop::Ramp(first, 1, unit.k)));
    }
    for (int vector = 0; vector < strip_.vectors; ++vector) {
      ExprMap place = point;
      place[strip_.axis] = (vector * unit.m + part) * lanes + lane;
      block.emplace_back(loop::Mma{
          &unit,
          {Accumulators(row, vector)[0]},
          runs,
          {Broadcast(vectorizer.Vectorize(ranges_.Simplify(Substitute(b, place))), lanes)}});
    }
  }
  return block;
}

loop::Assign Tile::Pair() const {
  loop::Assign assign;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    for (int vector = 0; vector < strip_.vectors; ++vector) {
      assign.vars.push_back(Accumulators(row, vector)[0]);
      assign.values.push_back(loop::Zip(Accumulators(row & ~1, vector)[0],
                                        Accumulators(row | 1, vector)[0], 2, row % 2 == 1));
    }
  }
  return assign;
}

loop::Assign Tile::Absorb(const Tile& part) const {
  loop::Assign assign;
  for (size_t cell = 0; cell < accumulators_.size(); ++cell) {
    const std::vector<Expr>& state = accumulators_[cell];
    const std::vector<Expr> next =
        stage_.reduction->combiner.Apply(state, part.accumulators_[cell]);
    assign.vars.insert(assign.vars.end(), state.begin(), state.end());
    assign.values.insert(assign.values.end(), next.begin(), next.end());
  }
  return assign;
}

loop::Stmts Tile::Finish(std::span<const ExprMap> vectors) {
  loop::Stmts block;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    for (int vector = 0; vector < strip_.vectors; ++vector) {
      const Expr reduced = stage_.reduction ? Accumulators(row, vector)[stage_.component] : Expr();
      loop::Append(block, At(row, vector, strip_)
                              .Store(stage_, reduced, vectors.empty() ? ExprMap() : vectors[row]));
    }
  }
  return block;
}

loop::Stmts Tile::FinishLanes() {
  const te::Reduction& reduction = *stage_.reduction;
  loop::Stmts block;
  for (int row = 0; row < std::ssize(rows_); ++row) {
    std::vector<Expr> state = Accumulators(row, 0);
    for (int vector = 1; vector < strip_.vectors; ++vector) {
      state = reduction.combiner.Apply(state, Accumulators(row, vector));
    }
    for (int half = strip_.lanes / 2; half > 0; half /= 2) {
      std::vector<Expr> low;
      std::vector<Expr> high;
      for (const Expr& component : state) {
        low.push_back(loop::Lanes(component, 0, half));
        high.push_back(loop::Lanes(component, half, half));
      }
      state = reduction.combiner.Apply(low, high);
    }
    if (!reduction.initial.empty()) {
      std::vector<Expr> initial;
      for (const Expr& value : reduction.initial) initial.push_back(InRow(value, row));
      state = reduction.combiner.Apply(initial, state);
    }
    loop::Append(block, At(row, 0, {}).Store(stage_, state[stage_.component]));
  }
  return block;
}

loop::Stmts Tile::AvoidingGuards(const te::Reduction& guarded,
                                 absl::FunctionRef<loop::Stmts(const te::Reduction&)> reduce) {
  std::vector<Expr> tests = Conjuncts(guarded.condition);
  for (const Expr& e : ir::PostOrder(guarded.sources)) {
    if (!e.is(ExprKind::kIf)) continue;
    for (Expr& test : Conjuncts(e.operand(0))) tests.push_back(std::move(test));
  }
  ExprMap passed;
  Expr interior = ir::Bool(true);
  for (const Expr& test : tests) {
    const std::optional<Expr> sufficient = HoldsThroughout(test, guarded.axes);
    if (!sufficient || (strip_.axis && Contains(test, strip_.axis))) continue;
    passed[test] = ir::Bool(true);
    for (int row = 0; row < std::ssize(rows_); ++row)
      interior = And(interior, InRow(*sufficient, row));
  }
  if (passed.empty() || interior == ir::Bool(false)) return reduce(guarded);
  const te::Reduction plain = te::Reduction::Of(Substitute(guarded.Component(0), passed));
  return loop::Branch(interior, reduce(plain), reduce(guarded));
}

Expr Scalar(const Expr& e) { return Vectorizer(ir::Var("lane"), 1, ir::Bool(true)).Vectorize(e); }

loop::Stmts Decompose(const Expr& position, std::span<const Axis> axes) {
  loop::Stmts lets;
  for (const Expr& index : ir::UnflattenIndex(position, ir::Extents(axes))) {
    lets.emplace_back(loop::Let{axes[lets.size()].var, index});
  }
  return lets;
}

loop::Stmts Loops(std::span<const Axis> axes, loop::Stmts body) {
  for (const Axis& axis : std::views::reverse(axes)) {
    loop::For nest = {axis.var, 0, Scalar(axis.extent), std::move(body)};
    body = {};
    body.emplace_back(std::move(nest));
  }
  return body;
}

loop::Stmts Unrolled(const Axis& axis, int factor,
                     absl::FunctionRef<loop::Stmts(const Expr&, int)> step) {
  const auto repeat = [&](const Expr& first, int64_t count) {
    loop::Stmts block;
    for (int i = 0; i < count; ++i) loop::Append(block, step(first + i, i));
    return block;
  };
  const std::optional<int64_t> extent = axis.extent.AsInt();
  if (extent && *extent <= 2 * factor) return repeat(0, *extent);
  if (axis.extent.node().touches_data) return Loops({&axis, 1}, step(axis.var, 0));

  const Axis steps =
      ir::MakeAxis(axis.var.text(), ir::Simplify(FloorDiv(Max(axis.extent, 0), factor)));
  const Expr done = steps.extent * factor;
  loop::Stmts block = Loops({&steps, 1}, repeat(steps.var * factor, factor));
  if (extent) {
    loop::Append(block, repeat(done, *extent % factor));
  } else {
    block.emplace_back(loop::For{axis.var, done, axis.extent, step(axis.var, 0)});
  }
  return block;
}

}  // namespace heddle::schedule
