#include "frontends/aten/importer.h"

#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "frontends/aten/converter.h"
#include "ir/expr_walk.h"
#include "ir/text/expr_parser.h"
#include "ir/text/lexer.h"

namespace heddle::frontend::aten {
namespace {

using ir::text::Lexer;

// Emits each statement as it reads it.
class Importer {
 public:
  Importer(Lexer lexer, std::string_view weights, const ImportOptions& options, ir::Module& module)
      : lexer_(std::move(lexer)),
        weights_(weights),
        options_(options),
        module_(module),
        emitter_(function_.body, module.strings, choices_) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(lexer_.Expect("aten"));
    is_survey_ = lexer_.Next().is("survey");
    while (lexer_.Peek().kind != ir::text::Token::Kind::kEnd) ABSL_RETURN_IF_ERROR(Statement());
    for (const auto& [name, size] : options_.fixed_dims) {
      if (!symbols_.contains(name)) return Invalid("--dim ", name, ": no input has that dimension");
    }
    module_.functions.push_back(is_survey_ ? Report() : std::move(function_));
    return absl::OkStatus();
  }

 private:
  absl::Status Statement() {
    if (lexer_.Accept("require")) return Requirement();
    const ir::text::Token keyword = lexer_.Next();
    ABSL_ASSIGN_OR_RETURN(const std::string name, lexer_.String());
    emitter_.StartNode(keyword.is("node") ? std::vector{name} : std::vector<std::string>());
    if (keyword.is("node")) return Node(name);
    if (keyword.is("output")) return Output(name);
    ABSL_RETURN_IF_ERROR(lexer_.Expect(":"));
    if (keyword.is("size")) return SizeInput(name);
    if (keyword.is("input")) return Input(name);
    if (keyword.is("weight")) return Weight(name);
    return lexer_.Error(keyword, "expected a statement");
  }

  absl::Status Requirement() {
    ABSL_ASSIGN_OR_RETURN(const Expr condition,
                          ir::text::ParseExpr(lexer_, {}, DType::kBool, "a requirement"));
    ABSL_ASSIGN_OR_RETURN(std::string message, lexer_.String());
    emitter_.StartNode({});
    return emitter_.Require(Fix(condition), std::move(message));
  }

  absl::Status SizeInput(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const Expr symbol, ir::text::ParseExpr(lexer_, {}));
    const Term value = Reshape(AddParam({.name = name}, {DType::kI64, {}}), {1});
    return emitter_.EmitWithBlocks(ops::kReadSizes, {value}, {{"symbols", Exprs{symbol}}}, {})
        .status();
  }

  absl::Status Input(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const ir::Type type, Type());
    ABSL_ASSIGN_OR_RETURN(const Ints order, Order(type.rank()));
    Shape stored;
    Shape declared;
    Ints inverse(order.size());
    for (const int64_t axis : order) {
      inverse[axis] = std::ssize(stored);
      const Expr& dim = stored.emplace_back(type.shape[axis]);
      const bool is_formula = !dim.AsInt() && !dim.is(ir::ExprKind::kSymbol);
      declared.push_back(is_formula ? emitter_.FreshSymbol("extent") : dim);
      ABSL_RETURN_IF_ERROR(emitter_.Require(
          Eq(declared.back(), dim), absl::StrCat("\"", name, "\" must be ", ToString(type))));
    }
    const Term x = AddParam({.name = name}, {type.dtype, declared});
    return Define(name, Transpose(Reshape(x, stored), inverse));
  }

  absl::Status Weight(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const ir::Type type, Type());
    const std::optional<Ints> shape = AsConstants(type.shape);
    if (!shape) return Invalid("the weight \"", name, "\" needs a fixed shape");
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(type.dtype, *shape));
    if (bytes > std::ssize(weights_)) return Invalid("the weight \"", name, "\" is cut short");
    ABSL_ASSIGN_OR_RETURN(const Tensor value, Tensor::Allocate(type.dtype, *shape));
    std::memcpy(value.data(), weights_.data(), bytes);
    weights_.remove_prefix(bytes);
    return Define(name, options_.replaceable.contains(name)
                            ? AddParam({.name = name, .initial = value}, type)
                            : emitter_.Constant(value));
  }

  absl::Status Node(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const std::string op, lexer_.String());
    using Named = std::pair<std::string_view, Argument>;
    const auto named = [&]() -> absl::StatusOr<Named> {
      ABSL_ASSIGN_OR_RETURN(const std::string_view key, lexer_.Word("an argument's name"));
      ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
      ABSL_ASSIGN_OR_RETURN(Argument value, ReadArgument());
      return Named(key, std::move(value));
    };
    const auto result = [&]() -> absl::StatusOr<std::optional<ir::Type>> {
      if (lexer_.Accept("none")) return std::nullopt;
      return Type();
    };
    ABSL_ASSIGN_OR_RETURN(const auto arguments, lexer_.Enclosed("(", ")", named));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("->"));
    ABSL_ASSIGN_OR_RETURN(const ResultTypes types, lexer_.Enclosed("[", "]", result));

    if (options_.source_nodes != nullptr && !is_survey_) options_.source_nodes->push_back(name);
    Outputs outputs = Convert(op, {emitter_, {arguments.begin(), arguments.end()}, types});
    refusals_.emplace_back(outputs.status().message());
    if (!outputs.ok() && !is_survey_) return Within(DescribeNode(name, op), outputs.status());
    if (!outputs.ok()) {
      outputs = Terms();
      for (const std::optional<ir::Type>& type : types) {
        outputs->push_back(type ? emitter_.Zeros(type->dtype, type->shape) : Unused());
      }
    }
    values_.insert_or_assign(name, *std::move(outputs));
    return absl::OkStatus();
  }

  absl::Status Output(const std::string& name) {
    ABSL_RETURN_IF_ERROR(lexer_.Expect("="));
    const Term y = Reference();
    ABSL_ASSIGN_OR_RETURN(const Ints order, Order(y.rank()));
    ABSL_ASSIGN_OR_RETURN(function_.body.results.emplace_back(), Transpose(y, order).result());
    function_.outputs.push_back({.name = name});
    return absl::OkStatus();
  }

  absl::StatusOr<Argument> ReadArgument() {
    if (lexer_.Accept("none")) return Argument();
    if (lexer_.Peek().is("%")) {
      const Term x = Reference();
      ABSL_RETURN_IF_ERROR(x.status());
      return Argument{x};
    }
    if (lexer_.Peek().kind == ir::text::Token::Kind::kString) {
      ABSL_ASSIGN_OR_RETURN(std::string text, lexer_.String());
      return Argument{std::move(text)};
    }
    if (lexer_.Peek().is("[")) {
      const auto item = [&] { return lexer_.Nested([&] { return ReadArgument(); }); };
      ABSL_ASSIGN_OR_RETURN(Argument::List list, lexer_.Enclosed("[", "]", item));
      return Argument{std::move(list)};
    }
    ABSL_ASSIGN_OR_RETURN(const Expr number, ir::text::ParseExpr(lexer_, {}));
    return Argument{Fix(number)};
  }

  Term Reference() {
    ABSL_RETURN_IF_ERROR(lexer_.Expect("%"));
    ABSL_ASSIGN_OR_RETURN(const std::string name, lexer_.String());
    ABSL_ASSIGN_OR_RETURN(const Ints index, Numbers());
    const Terms& results = values_[name];
    if (index.size() != 1 || index[0] < 0 || index[0] >= std::ssize(results)) {
      return Invalid("\"", name, "\" has no such result");
    }
    return results[index[0]];
  }

  absl::StatusOr<Ints> Order(int rank) {
    const Ints natural = AxisRange(0, rank);
    if (!lexer_.Accept("order")) return natural;
    ABSL_ASSIGN_OR_RETURN(Ints order, Numbers());
    if (!std::ranges::is_permutation(order, natural)) return Invalid("an order lists every axis");
    return order;
  }

  absl::StatusOr<Ints> Numbers() {
    return lexer_.Enclosed("[", "]", [&]() -> absl::StatusOr<int64_t> {
      ABSL_ASSIGN_OR_RETURN(const Expr number, ir::text::ParseExpr(lexer_, {}));
      if (!number.AsInt()) return Invalid("expected a number, not ", ToString(number));
      return *number.AsInt();
    });
  }

  absl::StatusOr<ir::Type> Type() {
    ABSL_ASSIGN_OR_RETURN(ir::Type type, ir::text::ParseType(lexer_, {}));
    for (Expr& dim : type.shape) dim = Fix(dim);
    ABSL_RETURN_IF_ERROR(CheckType(type));
    return type;
  }

  // Puts in the sizes that the user has fixed.
  Expr Fix(Expr e) {
    for (const Expr& symbol : ir::Collect(e, ir::ExprKind::kSymbol)) {
      symbols_.insert(symbol.text());
      const auto fixed = options_.fixed_dims.find(symbol.text());
      if (fixed != options_.fixed_dims.end()) e = ir::Substitute(e, {{symbol, fixed->second}});
    }
    return ir::Simplify(e);
  }

  Term AddParam(ir::Input input, ir::Type type) {
    function_.inputs.push_back(std::move(input));
    return {emitter_, function_.body.AddParam(std::move(type))};
  }

  absl::Status Define(const std::string& name, const Term& value) {
    values_.insert_or_assign(name, Terms{value});
    return value.status();
  }

  ir::Function Report() {
    ir::Function report = {.outputs = {{.name = "refusals"}}};
    Emitter emitter(report.body, module_.strings, choices_);
    report.body.results = {*emitter.Texts(refusals_).result()};
    return report;
  }

  Lexer lexer_;
  std::string_view weights_;  // Those that are yet to be read.
  const ImportOptions& options_;
  ir::Module& module_;
  ir::Function function_;
  Choices choices_;
  Emitter emitter_;
  bool is_survey_ = false;
  std::map<std::string, Terms> values_;
  std::set<std::string> symbols_;
  std::vector<std::string> refusals_;
};

}  // namespace

bool LooksLikeGraph(std::string_view contents) {
  return contents.starts_with("aten graph\n") || contents.starts_with("aten survey\n");
}

absl::StatusOr<ir::Module> ImportGraph(const std::filesystem::path& path, std::string_view contents,
                                       const ImportOptions& options) {
  if (!options.fixed_ranks.empty()) return Invalid("--rank: PyTorch gives every input its rank");
  const size_t end = contents.find('\0');
  if (end == std::string_view::npos) return Invalid(path.string(), ": the graph is cut short");
  ABSL_ASSIGN_OR_RETURN(Lexer lexer, Lexer::Create(contents.substr(0, end)));
  ir::Module module;
  Importer importer(std::move(lexer), contents.substr(end + 1), options, module);
  ABSL_RETURN_IF_ERROR(CatchFailedTerm([&] { return importer.Run(); }));
  return module;
}

}  // namespace heddle::frontend::aten
