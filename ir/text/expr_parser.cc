#include "ir/text/expr_parser.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "ir/index.h"
#include "ir/kernel/loop.h"
#include "ir/text/literal_parser.h"

namespace heddle::ir::text {
namespace {

struct Infix {
  std::string_view spelling;
  int precedence;
  ExprKind kind;
  bool swapped = false;
  bool negated = false;
};

constexpr int kComparison = 3;

constexpr auto kInfixes = std::to_array<Infix>({
    {"||", 1, ExprKind::kOr},
    {"&&", 2, ExprKind::kAnd},
    {"==", kComparison, ExprKind::kEq},
    {"!=", kComparison, ExprKind::kEq, /*swapped=*/false, /*negated=*/true},
    {"<", kComparison, ExprKind::kLt},
    {"<=", kComparison, ExprKind::kLe},
    {">", kComparison, ExprKind::kLt, /*swapped=*/true},
    {">=", kComparison, ExprKind::kLe, /*swapped=*/true},
    {"+", 4, ExprKind::kAdd},
    {"-", 4, ExprKind::kSub},
    {"*", 5, ExprKind::kMul},
    {"/", 5, ExprKind::kDiv},
    {"//", 5, ExprKind::kFloorDiv},
    {"%", 5, ExprKind::kFloorMod},
});

const Infix* FindInfix(const Token& token) {
  const auto* it = std::ranges::find(kInfixes, token.text, &Infix::spelling);
  return it == kInfixes.end() ? nullptr : it;
}

// The kinds that are written as calls on values alone.
std::optional<ExprKind> FindFunction(std::string_view name) {
  for (int i = static_cast<int>(ExprKind::kNot); i <= static_cast<int>(ExprKind::kIf); ++i) {
    if (Name(static_cast<ExprKind>(i)) == name) return static_cast<ExprKind>(i);
  }
  return std::nullopt;
}

constexpr auto kVectorFunctions =
    std::to_array<std::string_view>({"load", "ramp", "broadcast", "lanes", "zip", "any"});

class ExprParser {
 public:
  ExprParser(Lexer& lexer, const Scope& scope) : lexer_(lexer), scope_(scope) {}

  absl::StatusOr<Expr> Parse() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(
        Expr e, lexer_.Nested([&] { return lexer_.Accept("let") ? ParseLet() : ParseInfix(0); }));
    if (e.node().depth <= kMaxExprDepth) return e;
    return lexer_.Error(at, absl::StrCat("this expression is more than ", kMaxExprDepth, " deep"));
  }

 private:
  // A binding is only notation: an expression shares its equal parts anyway.
  absl::StatusOr<Expr> ParseLet() {
    std::vector<std::string_view> names;
    do {
      ABSL_RETURN_IF_ERROR(lexer_.Expect("$"));
      const Token name = lexer_.Next();
      ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
      ABSL_ASSIGN_OR_RETURN(Expr value, Parse());
      if (!bindings_.emplace(names.emplace_back(name.text), std::move(value)).second) {
        return lexer_.Error(name, absl::StrCat("$", name.text, " is already defined"));
      }
    } while (lexer_.Accept(","));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("in"));
    ABSL_ASSIGN_OR_RETURN(Expr body, Parse());
    for (const std::string_view name : names) bindings_.erase(name);
    return body;
  }

  // Parses operands joined by the operators that bind more tightly than `outer`.
  absl::StatusOr<Expr> ParseInfix(int outer) {
    ABSL_ASSIGN_OR_RETURN(Expr left, ParseUnary());
    bool compared = false;
    for (const Infix* op = FindInfix(lexer_.Peek()); op != nullptr && op->precedence > outer;
         op = FindInfix(lexer_.Peek())) {
      const Token at = lexer_.Next();
      if (op->precedence == kComparison && std::exchange(compared, true)) {
        return lexer_.Error(at, "comparisons do not chain; join them with `&&`");
      }
      ABSL_ASSIGN_OR_RETURN(Expr right, ParseInfix(op->precedence));
      if (op->swapped) std::swap(left, right);
      ABSL_ASSIGN_OR_RETURN(left, Apply(at, op->kind, {left, right}));
      if (op->negated) left = Not(left);
    }
    return left;
  }

  absl::StatusOr<Expr> ParseUnary() {
    const Token at = lexer_.Peek();
    // The least i64 is no number's negation, so a literal keeps its sign.
    const Token digits = lexer_.Peek(at.is("-") ? 1 : 0);
    if (digits.kind == Token::Kind::kNumber) {
      if (std::ranges::all_of(digits.text, absl::ascii_isdigit)) return ParseLiteral(DType::kI64);
      return lexer_.Error(digits, absl::StrCat(digits.text, " is not an integer; a float needs ",
                                               "its type, as in f32(0.5)"));
    }
    if (!lexer_.Accept("-") && !lexer_.Accept("!")) return ParsePrimary();
    ABSL_ASSIGN_OR_RETURN(Expr operand, lexer_.Nested([&] { return ParseUnary(); }));
    return Apply(at, at.is("-") ? ExprKind::kNeg : ExprKind::kNot, {std::move(operand)});
  }

  absl::StatusOr<Expr> ParsePrimary() {
    if (lexer_.Accept("true")) return Bool(true);
    if (lexer_.Accept("false")) return Bool(false);
    if (lexer_.Accept("(")) return Close(Parse());
    if (lexer_.Accept("$")) {
      const Token name = lexer_.Next();
      if (const auto it = bindings_.find(name.text); it != bindings_.end()) return it->second;
      return lexer_.Error(name, absl::StrCat("no `let` defines $", name.text));
    }
    if (lexer_.Peek().kind == Token::Kind::kWord) {
      const Token after = lexer_.Peek(1);
      if (after.is("(")) return ParseCall();
      if (after.is("[") || after.is(".")) return scope_.is_kernel ? ParseLoad() : ParseRead();
      if (after.is("over")) {
        return lexer_.Error(lexer_.Peek(),
                            "a reduction must be the whole body of a compute; give it its own");
      }
      if (const auto it = scope_.vars.find(lexer_.Peek().text); it != scope_.vars.end()) {
        lexer_.Next();
        return it->second;
      }
    }
    ABSL_ASSIGN_OR_RETURN(std::string name, lexer_.Name("an expression"));
    if (scope_.fixed_dims != nullptr && scope_.fixed_dims->contains(name)) {
      return Expr(scope_.fixed_dims->at(name));
    }
    return Symbol(std::move(name));
  }

  absl::StatusOr<Expr> ParseCall() {
    const Token name = lexer_.Next();
    if (const std::optional<ExprKind> kind = FindFunction(name.text)) {
      ABSL_ASSIGN_OR_RETURN(std::vector<Expr> operands,
                            lexer_.Enclosed("(", ")", [&] { return Parse(); }));
      return Apply(name, *kind, std::move(operands));
    }
    if (scope_.is_kernel && std::ranges::count(kVectorFunctions, name.text) > 0)
      return ParseVectorCall(name);
    ABSL_RETURN_IF_ERROR(lexer_.Expect("("));
    if (const std::optional<DType> dtype = ParseDType(name.text))
      return Close(ParseCast(name, *dtype));
    if (name.is("bitcast")) return Close(ParseBitcast(name));
    if (name.is("fail")) return Close(ParseFail(name));
    if (name.is("signed")) {
      ABSL_ASSIGN_OR_RETURN(std::string symbol, lexer_.Name("the name of a symbol"));
      return Close(SignedSymbol(std::move(symbol)));
    }
    return lexer_.Error(name, absl::StrCat("there is no function `", name.text, "`"));
  }

  absl::StatusOr<Expr> ParseCast(const Token& at, DType dtype) {
    const size_t sign = lexer_.Peek().is("-") ? 1 : 0;
    const Token value = lexer_.Peek(sign);
    const bool is_number = value.kind == Token::Kind::kNumber || value.is("inf") || value.is("nan");
    if (is_number && lexer_.Peek(sign + 1).is(")")) return ParseLiteral(dtype);
    ABSL_ASSIGN_OR_RETURN(const Expr operand, Parse());
    if ((dtype == DType::kString) != (operand.dtype() == DType::kString)) {
      return lexer_.Error(at, "only a host function can read or write a string's text");
    }
    return Cast(dtype, operand);
  }

  absl::StatusOr<Expr> ParseLiteral(DType dtype) {
    if (IsFloat(dtype)) {
      ABSL_ASSIGN_OR_RETURN(const double value, ParseFloat(lexer_, dtype));
      return Float(dtype, value);
    }
    ABSL_ASSIGN_OR_RETURN(const int64_t value, ParseInt(lexer_, dtype));
    return Int(dtype, value);
  }

  absl::StatusOr<Expr> ParseBitcast(const Token& at) {
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseElementType(lexer_));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(","));
    ABSL_ASSIGN_OR_RETURN(const Expr value, Parse());
    if (BitWidth(dtype) != BitWidth(value.dtype()) || dtype == DType::kBool ||
        value.dtype() == DType::kBool) {
      return lexer_.Error(at, absl::StrCat("bitcast takes number types of one width, but these ",
                                           "are ", Name(dtype), " and ", Name(value.dtype())));
    }
    return Bitcast(dtype, value);
  }

  absl::StatusOr<Expr> ParseFail(const Token& at) {
    if (scope_.tensors == nullptr && !scope_.is_kernel)
      return lexer_.Error(at, "only a compute's body may `fail`");
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseElementType(lexer_));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(","));
    ABSL_ASSIGN_OR_RETURN(std::string message, lexer_.String());
    if (!scope_.is_kernel) return Fail(dtype, std::move(message));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(","));
    ABSL_ASSIGN_OR_RETURN(const Expr condition, Parse());
    return loop::FailIf(Fail(dtype, std::move(message)), condition);
  }

  absl::StatusOr<Expr> ParseLoad() {
    const auto buffer = scope_.vars.find(lexer_.Peek().text);
    if (buffer == scope_.vars.end()) return lexer_.Expected("a buffer");
    lexer_.Next();
    ABSL_RETURN_IF_ERROR(lexer_.Expect("["));
    ABSL_ASSIGN_OR_RETURN(const Expr index, Parse());
    ABSL_RETURN_IF_ERROR(lexer_.Expect("]"));
    return loop::Load(buffer->second, index);
  }

  absl::StatusOr<Expr> ParseVectorCall(const Token& name) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Expr> x,
                          lexer_.Enclosed("(", ")", [&] { return Parse(); }));
    const auto is = [&](std::string_view function, size_t count) {
      return name.is(function) && x.size() == count;
    };
    const auto number = [&](int i) { return static_cast<int>(x[i].AsInt().value_or(0)); };
    if (is("load", 3)) return loop::Load(x[0], x[1], x[2]);
    if (is("ramp", 3) && number(2) > 0) return loop::Ramp(x[0], x[1], number(2));
    if (is("broadcast", 2) && x[0].lanes() == 1 && number(1) > 0) return Broadcast(x[0], number(1));
    if (is("lanes", 3) && x[1].AsInt() && number(2) > 0)
      return loop::Lanes(x[0], number(1), number(2));
    if (is("zip", 3)) return loop::Zip(x[0], x[1], std::abs(number(2)), number(2) < 0);
    if (is("any", 1)) return loop::Any(x[0]);
    return lexer_.Error(name, absl::StrCat("these are not the operands of `", name.text, "`"));
  }

  absl::StatusOr<Expr> ParseRead() {
    const Token at = lexer_.Peek();
    if (scope_.tensors == nullptr) {
      return lexer_.Error(at, "only a compute's body may read a tensor");
    }
    ABSL_ASSIGN_OR_RETURN(const te::Tensor tensor, ParseTensorName(lexer_, *scope_.tensors));
    ABSL_ASSIGN_OR_RETURN(std::vector<Expr> indices,
                          lexer_.Enclosed("[", "]", [&] { return Parse(); }));
    if (std::ssize(indices) != tensor.rank()) {
      return lexer_.Error(at, absl::StrCat("`", at.text, "` has rank ", tensor.rank(),
                                           ", but is given ", indices.size(), " indices"));
    }
    for (const Expr& index : indices) {
      if (index.dtype() == DType::kI64) continue;
      return lexer_.Error(at, absl::StrCat("an index of `", at.text, "` is ", Name(index.dtype()),
                                           "; convert it with i64(...)"));
    }
    return tensor(std::move(indices));
  }

  // Passes on what was parsed within parentheses, and consumes the closing one.
  absl::StatusOr<Expr> Close(absl::StatusOr<Expr> inner) {
    ABSL_RETURN_IF_ERROR(inner.status());
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    return inner;
  }

  absl::StatusOr<Expr> Apply(const Token& at, ExprKind kind, std::vector<Expr> operands) {
    if (const std::optional<std::string> problem = CheckOperands(kind, operands)) {
      return lexer_.Error(at, *problem);
    }
    const int lanes = std::ranges::max(operands, {}, &Expr::lanes).lanes();
    if (std::ranges::any_of(operands, [&](auto& e) { return e.lanes() > 1 && e.lanes() < lanes; }))
      return lexer_.Error(at, "the operands differ in their lanes");
    const bool floors = kind == ExprKind::kFloorDiv || kind == ExprKind::kFloorMod;
    if (floors && operands[1].AsInt().value_or(1) <= 0) {
      return lexer_.Error(at, absl::StrCat("the divisor of `", at.text, "` must be positive"));
    }
    return Make(kind, std::move(operands));
  }

  Lexer& lexer_;
  const Scope& scope_;
  absl::flat_hash_map<std::string_view, Expr> bindings_;
};

}  // namespace

absl::StatusOr<Expr> ParseExpr(Lexer& lexer, const Scope& scope) {
  return ExprParser(lexer, scope).Parse();
}

absl::StatusOr<Expr> ParseExpr(Lexer& lexer, const Scope& scope, DType dtype,
                               std::string_view what) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(Expr e, ParseExpr(lexer, scope));
  if (e.dtype() == dtype) return e;
  return lexer.Error(
      at, absl::StrCat(what, " must be ", Name(dtype), ", but this is ", Name(e.dtype())));
}

absl::StatusOr<Expr> ParseDimension(Lexer& lexer, const Scope& scope) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(const Expr written, ParseExpr(lexer, scope, DType::kI64, "a dimension"));
  if (!IsSizeExpr(written)) {
    return lexer.Error(at, "a dimension must be arithmetic on i64 and bool over symbols alone");
  }
  Expr dimension = Simplify(written);
  if (dimension.AsInt().value_or(0) >= 0) return dimension;
  return lexer.Error(at, "a dimension cannot be negative; give an unknown one a name");
}

absl::StatusOr<Type> ParseType(Lexer& lexer, const Scope& scope) {
  const Token at = lexer.Peek();
  Type type;
  ABSL_ASSIGN_OR_RETURN(type.dtype, ParseElementType(lexer));
  ABSL_ASSIGN_OR_RETURN(type.shape,
                        lexer.Enclosed("[", "]", [&] { return ParseDimension(lexer, scope); }));
  if (const absl::Status valid = CheckType(type); !valid.ok())
    return lexer.Error(at, valid.message());
  return type;
}

absl::StatusOr<te::Tensor> ParseTensorName(Lexer& lexer, const Scope::Tensors& tensors) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(const std::string_view name, lexer.Word("the name of a tensor"));
  const auto it = tensors.find(name);
  if (it == tensors.end()) {
    return lexer.Error(at, absl::StrCat("no tensor `", name, "` is defined ahead of this"));
  }
  const int64_t outputs = std::ssize(it->second->dtypes);
  int64_t output = outputs == 1 ? 0 : -1;
  if (lexer.Accept(".")) {
    ABSL_ASSIGN_OR_RETURN(output, ParseInt(lexer));
  }
  if (output < 0 || output >= outputs) {
    return lexer.Error(at, absl::StrCat("the outputs of `", name, "` are ", name, ".0 to ", name,
                                        ".", outputs - 1, "; name one of them"));
  }
  return te::Tensor(it->second, static_cast<int>(output));
}

}  // namespace heddle::ir::text
