#include "ir/text/expr_printer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"
#include "ir/expr.h"
#include "ir/expr_walk.h"
#include "ir/te.h"

namespace heddle::ir {
namespace {

// A subexpression is bound by `let` if it is shared and has more nodes than this...
constexpr int kMaxRepeatedNodes = 8;
// ...or if it is this deep, which keeps any expression within the parser's nesting limit.
constexpr int kMaxInlineDepth = 24;

bool IsIdentifierChar(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsKeyword(std::string_view word) {
  constexpr auto kKeywords = std::to_array<std::string_view>(
      {"false", "inf", "let", "nan", "over", "require", "true", "yield"});
  return std::ranges::find(kKeywords, word) != kKeywords.end();
}

// Gives each key an identifier of its own, as close as it can to the name that the key asks for.
template <typename Key>
class Namer {
 public:
  void Reserve(const std::string& name) { taken_.insert(name); }

  std::string NameOf(const Key& key, std::string_view wanted) {
    auto [it, is_new] = names_.try_emplace(key);
    if (!is_new) return it->second;
    std::string stem(wanted);
    std::ranges::replace_if(stem, [](char c) { return !IsIdentifierChar(c); }, '_');
    if (!IsIdentifier(stem)) stem.insert(0, "_");
    std::string name = stem;
    while (IsKeyword(name) || !taken_.insert(name).second) {
      name = absl::StrCat(stem, "_", ++suffixes_[stem]);
    }
    return it->second = name;
  }

 private:
  absl::flat_hash_map<Key, std::string> names_;
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> suffixes_;
};

using TensorNamer = Namer<const te::Operation*>;

std::string NameOf(const te::Tensor& tensor, TensorNamer& namer) {
  std::string name = namer.NameOf(tensor.op().get(), tensor.name());
  if (tensor.op()->dtypes.size() > 1) absl::StrAppend(&name, ".", tensor.output());
  return name;
}

// From the loosest binding to the tightest.
enum Precedence : uint8_t { kOr, kAnd, kComparison, kSum, kProduct, kUnary, kAtom };

struct Operator {
  std::string_view spelling;
  Precedence precedence;
};

std::optional<Operator> InfixOperator(const Expr& e) {
  // On integers, And and Or are bitwise, and `&&` would mislead.
  const bool logical = e.dtype() == DType::kBool;
  // clang-format off
  switch (e.kind()) {
    case ExprKind::kOr:       return logical ? std::optional(Operator{"||", kOr}) : std::nullopt;
    case ExprKind::kAnd:      return logical ? std::optional(Operator{"&&", kAnd}) : std::nullopt;
    case ExprKind::kEq:       return Operator{"==", kComparison};
    case ExprKind::kLt:       return Operator{"<", kComparison};
    case ExprKind::kLe:       return Operator{"<=", kComparison};
    case ExprKind::kAdd:      return Operator{"+", kSum};
    case ExprKind::kSub:      return Operator{"-", kSum};
    case ExprKind::kMul:      return Operator{"*", kProduct};
    case ExprKind::kDiv:      return Operator{"/", kProduct};
    case ExprKind::kFloorDiv: return Operator{"//", kProduct};
    case ExprKind::kFloorMod: return Operator{"%", kProduct};
    default:                  return std::nullopt;
  }
  // clang-format on
}

// The one-word name of a combiner, if it has one.
std::optional<std::string_view> ShortName(const te::Combiner& combiner) {
  constexpr auto kNames = std::to_array<std::pair<ExprKind, std::string_view>>({
      {ExprKind::kAdd, "sum"},
      {ExprKind::kMul, "product"},
      {ExprKind::kMin, "min"},
      {ExprKind::kMax, "max"},
  });
  for (const auto& [kind, name] : kNames) {
    if (combiner.AsSimple() == kind) return name;
  }
  return std::nullopt;
}

// "nan" reads back as one bit pattern of each sign, so any other NaN is given by its bits.
std::string FormatExactly(const Expr& constant) {
  const double value = std::bit_cast<double>(constant.node().payload);
  if (!std::isnan(value) || constant == Float(constant.dtype(), std::copysign(NAN, value))) {
    return FormatFloat(constant.dtype(), value);
  }
  return absl::StrCat("bitcast(f64, ", constant.node().payload, ")");
}

// Prints expressions that share one scope of variables.
class ExprPrinter {
 public:
  // `roots` must cover all that is printed, so that no variable takes a symbol's name.
  ExprPrinter(std::span<const Expr> roots, TensorNamer& tensors) : tensors_(tensors) {
    for (const Expr& e : PostOrder(roots)) {
      if (e.is(ExprKind::kSymbol)) vars_.Reserve(e.text());
    }
  }

  std::string Print(const Expr& root) {
    const std::vector<Expr> nodes = PostOrder(root);
    absl::flat_hash_map<Expr, int> uses;
    for (const Expr& e : nodes) {
      for (const Expr& operand : e.operands()) ++uses[operand];
    }

    absl::flat_hash_map<Expr, Text> texts;
    std::vector<std::string> bindings;
    for (const Expr& e : nodes) {
      std::vector<const Text*> operands;
      operands.reserve(e.operands().size());
      for (const Expr& operand : e.operands()) {
        // Arithmetic broadcasts its scalar operands by itself.
        const bool implied = operand.is(ExprKind::kBroadcast) && ArithmeticArity(e.kind());
        operands.push_back(&texts.at(implied ? operand.operand(0) : operand));
      }
      Text text = PrintNode(e, operands);
      for (const Text* operand : operands) {
        text.nodes += operand->nodes;
        text.depth = std::max(text.depth, operand->depth + 1);
      }
      const bool repeated = uses[e] > 1 && text.nodes > kMaxRepeatedNodes;
      if (repeated || (text.depth >= kMaxInlineDepth && e != root)) {
        std::string name = absl::StrCat("$", bindings.size());
        bindings.push_back(absl::StrCat(name, " = ", text.text));
        text = {std::move(name)};
      }
      texts.emplace(e, std::move(text));
    }
    const std::string& body = texts.at(root).text;
    if (bindings.empty()) return body;
    return absl::StrCat("let ", absl::StrJoin(bindings, ", "), " in ", body);
  }

  std::string Print(std::span<const Expr> list) {
    return absl::StrJoin(list, ", ", [&](std::string* out, const Expr& e) { *out += Print(e); });
  }

  std::string Print(std::span<const Axis> axes) {
    const auto print_axis = [&](std::string* out, const Axis& axis) {
      absl::StrAppend(out, Print(axis.var), ": ");
      *out += Print(axis.extent);
      if (axis.min.AsInt() != 0) absl::StrAppend(out, " from ", Print(axis.min));
      if (!axis.thread_tag.empty()) absl::StrAppend(out, " thread ", Quote(axis.thread_tag));
    };
    return absl::StrCat("[", absl::StrJoin(axes, ", ", print_axis), "]");
  }

  // Names are given out on first use, so each statement here prints one part, in reading order.
  std::string Print(const te::Reduction& reduction) {
    const te::Combiner& combiner = reduction.combiner;
    const std::optional<std::string_view> name = ShortName(combiner);
    std::string out = absl::StrCat(name.value_or("reduce"), " over ", Print(reduction.axes));
    if (!name) {
      out += " with (";
      for (size_t i = 0; i < combiner.lhs.size(); ++i) {
        absl::StrAppend(&out, i > 0 ? ", " : "", Print(combiner.lhs[i]), " = ");
        out += Print(combiner.identities[i]);
      }
      absl::StrAppend(&out, "), (", Print(combiner.rhs), ")");
      absl::StrAppend(&out, " -> (", Print(combiner.results), ")");
    }
    if (reduction.condition != Bool(true)) out += " where " + Print(reduction.condition);
    if (!reduction.initial.empty()) out += " initial " + Print(reduction.initial);
    return out + " of " + Print(reduction.sources);
  }

 private:
  struct Text {
    std::string text;
    Precedence precedence = kAtom;
    int nodes = 1;
    int depth = 1;

    // This text as an operand that must bind at least as tightly as `needed`.
    std::string Within(int needed) const {
      return precedence >= needed ? text : absl::StrCat("(", text, ")");
    }
  };

  Text PrintNode(const Expr& e, std::span<const Text* const> operands) {
    if (const std::optional<Operator> op = InfixOperator(e)) {
      // Comparisons do not chain, and the rest group from the left.
      const int left = op->precedence + (op->precedence == kComparison ? 1 : 0);
      return {absl::StrCat(operands[0]->Within(left), " ", op->spelling, " ",
                           operands[1]->Within(op->precedence + 1)),
              op->precedence};
    }
    const std::string list = absl::StrJoin(
        operands, ", ", [](std::string* out, const Text* operand) { *out += operand->text; });
    const std::string_view dtype = Name(e.dtype());
    switch (e.kind()) {
      case ExprKind::kInt: {
        const std::string value = FormatInt(e.dtype(), e.node().payload);
        const bool bare = e.dtype() == DType::kI64 || e.dtype() == DType::kBool;
        return {bare ? value : absl::StrCat(dtype, "(", value, ")")};
      }
      case ExprKind::kFloat:
        return {absl::StrCat(dtype, "(", FormatExactly(e), ")")};
      case ExprKind::kSymbol: {
        const bool plain = IsIdentifier(e.text()) && !IsKeyword(e.text());
        const std::string name = plain ? e.text() : Quote(e.text());
        return {IsSignedSymbol(e) ? absl::StrCat("signed(", name, ")") : name};
      }
      case ExprKind::kVar:
        return {vars_.NameOf(e, e.text())};
      case ExprKind::kCast:
        return {absl::StrCat(dtype, "(", list, ")")};
      case ExprKind::kBitcast:
        return {absl::StrCat("bitcast(", dtype, ", ", list, ")")};
      case ExprKind::kNeg:
        return {"-" + operands[0]->Within(kUnary), kUnary};
      case ExprKind::kNot:
        if (e.dtype() == DType::kBool) return {"!" + operands[0]->Within(kUnary), kUnary};
        break;
      case ExprKind::kRead:
        return {absl::StrCat(NameOf(te::Tensor::ReadBy(e), tensors_), "[", list, "]")};
      case ExprKind::kFail:
        return {absl::StrCat("fail(", dtype, ", ", Quote(e.text()), list.empty() ? "" : ", ", list,
                             ")")};
      case ExprKind::kLoad:
        if (e.operand(2) != Bool(true)) break;
        return {absl::StrCat(operands[0]->text, "[", operands[1]->text, "]")};
      case ExprKind::kRamp:
      case ExprKind::kBroadcast:
        return {absl::StrCat(Name(e.kind()), "(", list, ", ", e.lanes(), ")")};
      case ExprKind::kLanes:
        return {absl::StrCat("lanes(", list, ", ", e.node().payload, ", ", e.lanes(), ")")};
      case ExprKind::kZip:
        return {absl::StrCat("zip(", list, ", ", e.node().payload, ")")};
      default:
        break;
    }
    return {absl::StrCat(Name(e.kind()), "(", list, ")")};
  }

  TensorNamer& tensors_;
  Namer<Expr> vars_;
};

// All of a label but its name, with a space ahead of each part.
std::string PrintNotes(const te::Label& label) {
  std::string out = label.tag.empty() ? "" : " tag " + Quote(label.tag);
  if (label.attrs.empty()) return out;
  const auto print_attr = [](std::string* list, const auto& attr) {
    absl::StrAppend(list, Quote(attr.first), " = ", Quote(attr.second));
  };
  return absl::StrCat(out, " attrs(", absl::StrJoin(label.attrs, ", ", print_attr), ")");
}

// As "c[i: m] = sum over [k: n] of a[i, k]".
std::string PrintCompute(const te::Operation& op, TensorNamer& tensors) {
  std::vector<Expr> roots = op.bodies;
  roots.insert(roots.end(), op.shape.begin(), op.shape.end());
  ExprPrinter printer(roots, tensors);
  std::string out = tensors.NameOf(&op, op.label.name);
  absl::StrAppend(&out, printer.Print(op.axes), PrintNotes(op.label), " = ");
  if (!op.bodies[0].is(ExprKind::kReduce)) return out + printer.Print(op.bodies);

  const te::Reduction reduction = te::Reduction::Of(op.bodies[0]);
  CHECK(reduction.Components() == op.bodies) << op.label.name << " is not one whole reduction";
  return out + printer.Print(reduction);
}

// The computes behind `outputs`, producers first. An operation prints whole, so unlike te::Computes
// this also follows the outputs that nothing reads.
std::vector<const te::Operation*> Operations(std::span<const te::Tensor> outputs) {
  std::vector<const te::Operation*> order;
  absl::flat_hash_set<const te::Operation*> seen;
  std::vector<std::pair<const te::Operation*, bool>> stack;  // True once its producers are done.
  const auto push = [&](std::span<const te::Tensor> tensors) {
    for (size_t i = tensors.size(); i-- > 0;) stack.emplace_back(tensors[i].op().get(), false);
  };
  push(outputs);
  while (!stack.empty()) {
    const auto [op, ready] = stack.back();
    stack.pop_back();
    if (ready) {
      order.push_back(op);
    } else if (!op->bodies.empty() && seen.insert(op).second) {
      stack.emplace_back(op, true);
      for (const Expr& body : op->bodies) push(te::Reads(body));
    }
  }
  return order;
}

}  // namespace

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, IsIdentifierChar);
}

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string FormatFloat(DType dtype, double value) {
  std::array<char, 32> buffer{};
  char* const begin = buffer.data();
  char* const end = begin + buffer.size();
  return {begin, dtype == DType::kF64 ? std::to_chars(begin, end, value).ptr
                                      : std::to_chars(begin, end, static_cast<float>(value)).ptr};
}

std::string FormatInt(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0 ? "true" : "false";
  return dtype == DType::kU64 ? absl::StrCat(static_cast<uint64_t>(value)) : absl::StrCat(value);
}

std::function<std::string(const Expr&)> PrinterOfOneScope(std::span<const Expr> symbols) {
  struct Scope {
    explicit Scope(std::span<const Expr> symbols) : printer(symbols, tensors) {}
    TensorNamer tensors;
    ExprPrinter printer;
  };
  return
      [scope = std::make_shared<Scope>(symbols)](const Expr& e) { return scope->printer.Print(e); };
}

std::string ToString(const Expr& e) {
  if (!e) return "<undefined>";
  TensorNamer tensors;
  ExprPrinter printer({&e, 1}, tensors);
  if (!e.is(ExprKind::kReduce)) return printer.Print(e);
  const te::Reduction reduction = te::Reduction::Of(e);
  const std::string text = printer.Print(reduction);
  if (reduction.sources.size() == 1) return text;
  return absl::StrCat("(", text, ").", te::Reduction::ComponentOf(e));
}

std::string ToString(const Shape& shape) {
  const auto print = [](std::string* out, const Expr& dim) { *out += ToString(dim); };
  return absl::StrCat("[", absl::StrJoin(shape, ",", print), "]");
}

}  // namespace heddle::ir

namespace heddle::te {

std::string ToString(const Program& program) {
  ir::TensorNamer tensors;
  const auto print_input = [&](std::string* out, const Tensor& input) {
    absl::StrAppend(out, ir::NameOf(input, tensors), ": ", Name(input.dtype()),
                    ir::ToString(input.shape()), ir::PrintNotes(input.label()));
  };
  std::string out = absl::StrCat("te(", absl::StrJoin(program.inputs, ", ", print_input), ") {\n");
  for (const Requirement& requirement : program.requirements) {
    absl::StrAppend(&out, "  require ", ir::ToString(requirement.condition), " else ",
                    ir::Quote(requirement.message), "\n");
  }
  for (const Operation* op : ir::Operations(program.outputs)) {
    absl::StrAppend(&out, "  ", ir::PrintCompute(*op, tensors), "\n");
  }
  const auto print_output = [&](std::string* list, const Tensor& output) {
    *list += ir::NameOf(output, tensors);
  };
  return absl::StrCat(out, "  yield ", absl::StrJoin(program.outputs, ", ", print_output), "\n}");
}

}  // namespace heddle::te
