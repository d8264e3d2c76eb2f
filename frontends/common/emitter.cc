#include "frontends/common/emitter.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "base/strings.h"
#include "frontends/common/error.h"
#include "frontends/common/known_dims.h"
#include "ir/expr_walk.h"
#include "ir/ops/broadcast.h"
#include "plugins/importer.h"

namespace heddle::frontend {
namespace {

// Far more than any list of sizes has. They keep a mistaken operand from becoming a million
// expressions.
constexpr int64_t kMaxConstantSizes = 1 << 14;
constexpr int64_t kMaxRunTimeSizes = 1 << 10;

absl::Status EmitGuard(ir::Builder& builder, std::string choice, const Expr& value, int64_t assumed,
                       int64_t likely_values) {
  const Expr number = value.dtype() == DType::kBool ? Select(value, 1, 0) : value;
  return builder
      .EmitNode(ops::kGuard, {},
                {{"choice", std::move(choice)},
                 {"value", Exprs{number}},
                 {"assumed", assumed},
                 {"likely_values", likely_values}})
      .status();
}

}  // namespace

absl::Status Emitter::Fill(ir::Block& block, absl::FunctionRef<absl::Status()> fill) {
  ir::Builder inner(block);
  inner.set_sources(builder_->sources());
  ir::Builder* outer = std::exchange(builder_, &inner);
  auto outer_abbreviations = std::exchange(abbreviations_, {});
  absl::Status status = CatchFailedTerm(fill);
  abbreviations_ = std::move(outer_abbreviations);
  builder_ = outer;
  // A failure frees blocks, and the import may yet go on.
  if (!status.ok()) evaluator_ = {};
  return status;
}

Term Emitter::Emit(const ir::OpDef& op, const Terms& operands, ir::Attrs attrs) {
  std::vector<ir::Result> results;
  for (const Term& operand : operands) results.push_back(operand.result());
  KnownDims known(builder().block());
  for (auto& [name, value] : attrs) {
    if (auto* sizes = std::get_if<Exprs>(&value)) {
      for (Expr& size : *sizes) size = known.Settle(size);
    }
  }
  return {*this, builder().Emit(op, results, std::move(attrs))};
}

absl::StatusOr<Terms> Emitter::EmitWithBlocks(const ir::OpDef& op, const Terms& operands,
                                              ir::Attrs attrs, std::vector<ir::Block> blocks) {
  std::vector<ir::Value*> values;
  for (const Term& operand : operands) {
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), operand.result());
  }
  ABSL_ASSIGN_OR_RETURN(
      const ir::Node* node,
      builder().EmitNode(op, std::move(values), std::move(attrs), std::move(blocks)));
  Terms results;
  for (const auto& result : node->results) results.emplace_back(*this, result.get());
  return results;
}

absl::StatusOr<Tensor> Emitter::Allocate(DType dtype, Ints shape) {
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(dtype, shape));
  ABSL_RETURN_IF_ERROR(tables_.Spend(bytes));
  return Tensor::Allocate(dtype, std::move(shape));
}

Term Emitter::Texts(const std::vector<std::string>& texts) {
  Ints handles;
  for (const std::string& text : texts) handles.push_back(strings_.Add(text));
  return Constant(Tensor::FromInts(DType::kString, {std::ssize(texts)}, handles));
}

Term Emitter::Size(const Expr& size) {
  return Emit(ops::kSizes, {}, {{"values", Exprs{ir::Simplify(size)}}, {"shape", Ints{}}});
}

Term Emitter::Sizes(const Exprs& sizes) {
  return Emit(ops::kSizes, {}, {{"values", sizes}, {"shape", Ints{std::ssize(sizes)}}});
}

Term Emitter::Iota(const Expr& extent) {
  return Emit(ops::kIota, {}, {{"extent", Exprs{ir::Simplify(extent)}}});
}

std::optional<Exprs> Emitter::Known(const Term& x) {
  if (!x.ok() || IsFloat(x.dtype())) return std::nullopt;
  if (x.type().size() == 0) return Exprs{};
  // The evaluator stops at the size of a shape, but Split may have more parts than that.
  if (const Tensor* constant = ir::AsConstant(*x.result());
      constant != nullptr && constant->size() <= kMaxConstantSizes) {
    Exprs elements;
    for (int64_t i = 0; i < constant->size(); ++i) elements.emplace_back(constant->IntAt(i));
    return elements;
  }
  std::optional<Exprs> elements = evaluator_.Elements(*x.result());
  if (!elements) return std::nullopt;
  for (Expr& element : *elements) element = ir::Simplify(ir::Cast(DType::kI64, element));
  return elements;
}

absl::StatusOr<Exprs> Emitter::Read(const Term& x) {
  ABSL_RETURN_IF_ERROR(x.status());
  if (IsFloat(x.dtype())) return Read(x.As(DType::kI64));
  if (std::optional<Exprs> sizes = Known(x)) {
    KnownDims known(builder().block());
    for (Expr& size : *sizes) {
      const Expr dim = known.Recognize(size);
      ABSL_RETURN_IF_ERROR(
          Require(Eq(size, dim), "the input is too small for the model's windows"));
      size = dim;
    }
    return *std::move(sizes);
  }

  ABSL_ASSIGN_OR_RETURN(const int64_t count, Specialize("the length of a list", x.type().size()));
  if (count > kMaxRunTimeSizes) {
    return Unsupported("an input that holds sizes or axes must be a short list, but it is ",
                       ToString(x.type()));
  }
  Exprs symbols(count);
  for (Expr& symbol : symbols) symbol = ir::SignedSymbol(FreshName("value"));
  ABSL_RETURN_IF_ERROR(
      EmitWithBlocks(ops::kReadSizes, {Reshape(x, {count})}, {{"symbols", symbols}}, {}).status());
  return symbols;
}

absl::StatusOr<Expr> Emitter::Abbreviate(const Expr& size) {
  if (const auto known = abbreviations_.find(size); known != abbreviations_.end())
    return known->second;
  const Expr symbol = FreshSymbol("total");
  ABSL_RETURN_IF_ERROR(
      EmitWithBlocks(ops::kReadSizes, {Size(size)}, {{"symbols", Exprs{symbol}}}, {}).status());
  return abbreviations_[size] = symbol;
}

absl::StatusOr<Expr> Emitter::ReadScalar(const Term& x) {
  ABSL_ASSIGN_OR_RETURN(const Exprs elements, Read(AsScalar(x)));
  return elements.front();
}

std::optional<std::vector<double>> Emitter::KnownNumbers(const Term& x) {
  if (!x.ok()) return std::nullopt;
  const std::optional<Exprs> elements = evaluator_.Elements(*x.result());
  if (!elements) return std::nullopt;
  std::vector<double> numbers;
  for (const Expr& element : *elements) {
    const std::optional<double> number = ir::Cast(DType::kF64, element).AsFloat();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

absl::Status Emitter::Require(const Expr& condition, std::string message) {
  return builder().Require(condition, std::move(message));
}

absl::StatusOr<bool> Emitter::Assume(std::string_view what, const Expr& condition, bool likely) {
  const Expr simplified = ir::Simplify(condition);
  if (const std::optional<int64_t> known = simplified.AsInt()) return *known != 0;
  const std::string choice = ChoiceName(what);
  int64_t assumed = likely ? 1 : 0;
  if (const auto given = choices_.given.find(choice); given != choices_.given.end()) {
    assumed = given->second;
  } else if (std::ranges::count(choices_.guesses, std::pair(choice, assumed)) == 0) {
    choices_.guesses.emplace_back(choice, assumed);
  }
  ABSL_RETURN_IF_ERROR(EmitGuard(builder(), choice, simplified, assumed, 2));
  return assumed != 0;
}

absl::StatusOr<int64_t> Emitter::Specialize(std::string_view what, const Expr& value) {
  const Expr simplified = ir::Simplify(value);
  if (const std::optional<int64_t> known = simplified.AsInt()) return *known;
  // A node may read several lists, each of its own length.
  const std::string choice = ChoiceName(absl::StrCat(what, " (", ++specialized_in_node_, ")"));
  if (const auto given = choices_.given.find(choice); given != choices_.given.end()) {
    ABSL_RETURN_IF_ERROR(EmitGuard(builder(), choice, simplified, given->second, kLikelyRanks));
    return given->second;
  }
  // The branch or loop that is being filled will never be emitted.
  if (builder_ == &root_ || Predates(simplified, root_symbols_)) Defer(choice, simplified);
  return Unsupported(what, " must be known when compiling, but it is ", ir::ToString(simplified),
                     ". Fix that dimension with --dim");
}

absl::StatusOr<bool> Emitter::RuleOutEmptiness(const Expr& matters) {
  const Expr simplified = ir::Simplify(matters);
  if (const std::optional<int64_t> known = simplified.AsInt()) return *known == 0;
  const auto given = choices_.given.find(kEmptinessMatters);
  if (given != choices_.given.end() && given->second != 0) return false;
  ABSL_RETURN_IF_ERROR(EmitGuard(builder(), kEmptinessMatters, simplified, 0, 2));
  return true;
}

void Emitter::Defer(std::string choice, const Expr& value) {
  choices_.speculation.is_stub = EmitGuard(root_, std::move(choice), value, -1, kLikelyRanks).ok();
}

void Emitter::StartNode(std::vector<std::string> sources) {
  builder_->set_sources(std::move(sources));
  specialized_in_node_ = 0;
  if (builder_ == &root_) root_symbols_ = symbol_count();
}

std::string Emitter::ChoiceName(std::string_view what) const {
  return absl::StrCat(what, " in node \"", absl::StrJoin(builder_->sources(), ", "), "\"");
}

absl::StatusOr<Expr> Emitter::Extent(const Expr& size, std::string_view what) {
  ABSL_RETURN_IF_ERROR(Require(Le(0, size), absl::StrCat(what, " must not be negative")));
  return KnownDims(builder().block()).Settle(ir::Simplify(Max(size, 0)));
}

absl::StatusOr<Shape> Emitter::Broadcast(const Shape& a, const Shape& b) {
  const ir::Attrs no_attrs;
  ir::OpContext context({}, no_attrs);
  ABSL_ASSIGN_OR_RETURN(Shape shape, ir::BroadcastShapes(context, a, b));
  for (const te::Requirement& requirement : context.requirements()) {
    ABSL_RETURN_IF_ERROR(Require(requirement.condition, requirement.message));
  }
  return shape;
}

Expr Emitter::NamedSymbol(const std::string& name) {
  symbols_.try_emplace(name, symbol_count());
  return ir::Symbol(name);
}

bool Emitter::Predates(const Expr& e, int symbol_count) const {
  return std::ranges::all_of(ir::Collect(e, ir::ExprKind::kSymbol), [&](const Expr& symbol) {
    return symbols_.at(symbol.text()) < symbol_count;
  });
}

std::string Emitter::FreshName(std::string_view stem) {
  std::string name(stem);
  for (int n = symbol_count(); !symbols_.try_emplace(name, symbol_count()).second; ++n) {
    name = absl::StrCat(stem, n);
  }
  return name;
}

}  // namespace heddle::frontend
