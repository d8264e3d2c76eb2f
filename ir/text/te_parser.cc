#include "ir/text/te_parser.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "ir/index.h"

namespace heddle::ir::text {
namespace {

std::optional<ExprKind> FindCombiner(const Token& name) {
  if (name.is("sum")) return ExprKind::kAdd;
  if (name.is("product")) return ExprKind::kMul;
  if (name.is("min")) return ExprKind::kMin;
  if (name.is("max")) return ExprKind::kMax;
  return std::nullopt;
}

bool SameTypes(const std::vector<Expr>& a, const std::vector<Expr>& b) {
  return std::ranges::equal(a, b, {}, &Expr::dtype, &Expr::dtype);
}

class TeParser {
 public:
  TeParser(Lexer& lexer, const Scope& sizes) : lexer_(lexer), sizes_(sizes) {}

  absl::StatusOr<te::Program> Parse() {
    te::Program program;
    ABSL_RETURN_IF_ERROR(lexer_.Expect("te"));
    ABSL_ASSIGN_OR_RETURN(program.inputs, lexer_.Enclosed("(", ")", [&] { return ParseInput(); }));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("{"));
    while (!lexer_.Accept("yield")) {
      if (lexer_.Accept("require")) {
        ABSL_ASSIGN_OR_RETURN(program.requirements.emplace_back(), ParseRequirement());
      } else {
        ABSL_RETURN_IF_ERROR(ParseCompute());
      }
    }
    do {
      const Token at = lexer_.Peek();
      ABSL_ASSIGN_OR_RETURN(te::Tensor output, ParseTensorName(lexer_, tensors_));
      if (output.is_placeholder() || absl::c_linear_search(program.outputs, output)) {
        return lexer_.Error(at, "each output must be a compute of its own; add one that copies");
      }
      program.outputs.push_back(std::move(output));
    } while (lexer_.Accept(","));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("}"));
    return program;
  }

 private:
  absl::StatusOr<te::Tensor> ParseInput() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const std::string_view name, lexer_.Word("the name of an input"));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(":"));
    ABSL_ASSIGN_OR_RETURN(Type type, ParseType(lexer_, sizes_));
    ABSL_ASSIGN_OR_RETURN(te::Label label, ParseLabel(name));
    te::Tensor input(std::make_shared<const te::Operation>(te::Operation{
                         .label = std::move(label), .shape = type.shape, .dtypes = {type.dtype}}),
                     0);
    ABSL_RETURN_IF_ERROR(Define(at, input.op()));
    return input;
  }

  // As `tag "conv" attrs("layout" = "nchw")`. Either part may be absent.
  absl::StatusOr<te::Label> ParseLabel(std::string_view name) {
    te::Label label{std::string(name)};
    if (lexer_.Accept("tag")) {
      ABSL_ASSIGN_OR_RETURN(label.tag, lexer_.String());
    }
    if (!lexer_.Accept("attrs")) return label;
    ABSL_RETURN_IF_ERROR(lexer_.Expect("("));
    do {
      const Token at = lexer_.Peek();
      ABSL_ASSIGN_OR_RETURN(const std::string key, lexer_.Name("the name of an attribute"));
      if (label.attrs.contains(key)) return lexer_.Error(at, "this attribute is given twice");
      ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
      ABSL_ASSIGN_OR_RETURN(label.attrs[key], lexer_.String());
    } while (lexer_.Accept(","));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    return label;
  }

  absl::StatusOr<std::string> ParseThreadTag() {
    if (!lexer_.Accept("thread")) return "";
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(std::string tag, lexer_.String());
    if (tag.find('\0') == std::string::npos) return tag;
    return lexer_.Error(at, "a thread tag cannot hold a null character");
  }

  absl::StatusOr<te::Requirement> ParseRequirement() {
    te::Requirement requirement;
    ABSL_ASSIGN_OR_RETURN(requirement.condition,
                          ParseExpr(lexer_, sizes_, DType::kBool, "a requirement"));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("else"));
    ABSL_ASSIGN_OR_RETURN(requirement.message, lexer_.String());
    return requirement;
  }

  // Builds the operation as it is written. te::Compute would normalise its indices, in an order
  // that depends on the variables' names, and printing may have changed those.
  absl::Status ParseCompute() {
    const Token at = lexer_.Peek();
    te::Operation op;
    ABSL_RETURN_IF_ERROR(lexer_.Word("a compute, `require` or `yield`").status());
    Scope scope = sizes_;
    scope.tensors = &tensors_;
    ABSL_ASSIGN_OR_RETURN(op.axes, lexer_.Enclosed("[", "]", [&] { return ParseAxis(scope); }));
    ABSL_ASSIGN_OR_RETURN(op.label, ParseLabel(at.text));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
    ABSL_ASSIGN_OR_RETURN(op.bodies,
                          lexer_.Peek(1).is("over") ? ParseReduction(scope) : ParseExprs(scope));
    op.shape = Extents(op.axes);
    for (const Expr& body : op.bodies) op.dtypes.push_back(body.dtype());
    if (const absl::Status valid = CheckType({op.dtypes[0], op.shape}); !valid.ok())
      return lexer_.Error(at, valid.message());

    int chain = 0;
    for (const Expr& body : op.bodies) {
      for (const te::Tensor& read : te::Reads(body))
        chain = std::max(chain, chains_[read.op().get()]);
    }
    if (chain == kMaxExprDepth) {
      return lexer_.Error(at, absl::StrCat("a chain of computes may be only ", chain, " long"));
    }
    auto shared = std::make_shared<const te::Operation>(std::move(op));
    chains_[shared.get()] = chain + 1;
    return Define(at, std::move(shared));
  }

  absl::StatusOr<Axis> ParseAxis(Scope& scope) {
    const Token name = lexer_.Peek();
    ABSL_RETURN_IF_ERROR(lexer_.Word("an axis, as in `i: n`").status());
    ABSL_RETURN_IF_ERROR(lexer_.Expect(":"));
    Axis axis;
    ABSL_ASSIGN_OR_RETURN(axis.extent, ParseDimension(lexer_, scope));
    ABSL_ASSIGN_OR_RETURN(axis.thread_tag, ParseThreadTag());
    ABSL_ASSIGN_OR_RETURN(axis.var, Declare(name, DType::kI64, scope));
    return axis;
  }

  absl::StatusOr<Axis> ParseReductionAxis(Scope& scope) {
    const Token name = lexer_.Peek();
    ABSL_RETURN_IF_ERROR(lexer_.Word("an axis, as in `k: n`").status());
    ABSL_RETURN_IF_ERROR(lexer_.Expect(":"));
    Axis axis;
    ABSL_ASSIGN_OR_RETURN(axis.extent, ParseExpr(lexer_, scope, DType::kI64, "an extent"));
    if (lexer_.Accept("from")) {
      ABSL_ASSIGN_OR_RETURN(axis.min, ParseExpr(lexer_, scope, DType::kI64, "an axis's start"));
    }
    ABSL_ASSIGN_OR_RETURN(axis.thread_tag, ParseThreadTag());
    ABSL_ASSIGN_OR_RETURN(axis.var, Declare(name, DType::kI64, scope));
    return axis;
  }

  // Returns the reduction's components. Only its condition and sources see its own axes.
  absl::StatusOr<std::vector<Expr>> ParseReduction(const Scope& outer) {
    const Token at = lexer_.Peek();
    const std::optional<ExprKind> simple = FindCombiner(at);
    if (!simple && !at.is("reduce")) return lexer_.Expected("sum, product, min, max or reduce");
    lexer_.Next();
    ABSL_RETURN_IF_ERROR(lexer_.Expect("over"));

    te::Reduction reduction;
    Scope inner = outer;
    ABSL_ASSIGN_OR_RETURN(reduction.axes,
                          lexer_.Enclosed("[", "]", [&] { return ParseReductionAxis(inner); }));
    if (!simple) {
      ABSL_ASSIGN_OR_RETURN(reduction.combiner, ParseCombiner(outer));
    }
    if (lexer_.Accept("where")) {
      ABSL_ASSIGN_OR_RETURN(reduction.condition,
                            ParseExpr(lexer_, inner, DType::kBool, "a condition"));
    }
    if (lexer_.Accept("initial")) {
      ABSL_ASSIGN_OR_RETURN(reduction.initial, ParseExprs(outer));
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect("of"));
    ABSL_ASSIGN_OR_RETURN(reduction.sources, ParseExprs(inner));

    if (reduction.axes.size() > kMaxRank || reduction.sources.size() > kMaxRank) {
      return lexer_.Error(
          at, absl::StrCat("a reduction may have only ", kMaxRank, " axes, and as many sources"));
    }
    if (simple) {
      const Expr& source = reduction.sources[0];
      if (const auto problem = CheckOperands(*simple, std::array{source, source})) {
        return lexer_.Error(at, *problem);
      }
      reduction.combiner = te::Combiner::Of(*simple, source.dtype());
    }
    if (!SameTypes(reduction.sources, reduction.combiner.identities) ||
        !SameTypes(reduction.sources, reduction.start())) {
      return lexer_.Error(at,
                          "a reduction's sources and initial values must match its combiner's "
                          "state in number and in type");
    }
    return reduction.Components();
  }

  // As `with (a = 0, b = 1), (x, y) -> (a + x, b * y)`.
  absl::StatusOr<te::Combiner> ParseCombiner(const Scope& outer) {
    te::Combiner combiner;
    Scope scope = outer;
    const auto parse_lhs = [&]() -> absl::StatusOr<Expr> {
      const Token name = lexer_.Peek();
      ABSL_RETURN_IF_ERROR(lexer_.Word("a variable and its identity, as in `a = 0`").status());
      ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
      ABSL_ASSIGN_OR_RETURN(combiner.identities.emplace_back(), ParseExpr(lexer_, outer));
      return Declare(name, combiner.identities.back().dtype(), scope);
    };
    ABSL_RETURN_IF_ERROR(lexer_.Expect("with"));
    ABSL_ASSIGN_OR_RETURN(combiner.lhs, lexer_.Enclosed("(", ")", parse_lhs));
    ABSL_RETURN_IF_ERROR(lexer_.Expect(","));
    for (const Expr& lhs : combiner.lhs) {
      ABSL_RETURN_IF_ERROR(lexer_.Expect(combiner.rhs.empty() ? "(" : ","));
      const Token name = lexer_.Peek();
      ABSL_RETURN_IF_ERROR(lexer_.Word("a variable").status());
      ABSL_ASSIGN_OR_RETURN(combiner.rhs.emplace_back(), Declare(name, lhs.dtype(), scope));
    }
    ABSL_RETURN_IF_ERROR(lexer_.Expect(")"));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("->"));
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(combiner.results,
                          lexer_.Enclosed("(", ")", [&] { return ParseExpr(lexer_, scope); }));
    if (!SameTypes(combiner.results, combiner.identities)) {
      return lexer_.Error(at, "a combiner's results must match its state in number and in type");
    }
    return combiner;
  }

  absl::StatusOr<std::vector<Expr>> ParseExprs(const Scope& scope) {
    return lexer_.Separated([&] { return ParseExpr(lexer_, scope); });
  }

  absl::StatusOr<Expr> Declare(const Token& name, DType dtype, Scope& scope) {
    Expr var = Var(std::string(name.text), dtype);
    if (scope.vars.emplace(name.text, var).second) return var;
    return lexer_.Error(name, absl::StrCat("the variable `", name.text, "` is already defined"));
  }

  absl::Status Define(const Token& name, std::shared_ptr<const te::Operation> op) {
    if (tensors_.emplace(name.text, std::move(op)).second) return absl::OkStatus();
    return lexer_.Error(name, absl::StrCat("the tensor `", name.text, "` is already defined"));
  }

  Lexer& lexer_;
  const Scope& sizes_;  // For expressions over symbols alone.
  Scope::Tensors tensors_;
  absl::flat_hash_map<const te::Operation*, int> chains_;  // The longest that ends in each.
};

}  // namespace

absl::StatusOr<te::Program> ParseTeProgram(Lexer& lexer, const Scope& scope) {
  return TeParser(lexer, scope).Parse();
}

}  // namespace heddle::ir::text
