#include "ir/text/kernel_parser.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/expr_walk.h"
#include "ir/kernel/verify_kernel.h"
#include "ir/text/expr_parser.h"
#include "ir/text/lexer.h"
#include "ir/text/literal_parser.h"

namespace heddle::loop {
namespace {

using ir::text::Lexer;
using ir::text::Token;
using Exprs = std::vector<Expr>;

// A name stands for one variable throughout, and the verifier sees to its scope.
class Parser {
 public:
  explicit Parser(Lexer& lexer) : lexer_(lexer) {}

  absl::StatusOr<Function> ParseKernel() {
    Function f;
    ABSL_RETURN_IF_ERROR(ParseHead(f));
    ABSL_RETURN_IF_ERROR(lexer_.Expect("{"));
    while (lexer_.Accept("scratch")) {
      auto& [buffer, elements] = f.scratch.emplace_back();
      ABSL_ASSIGN_OR_RETURN(buffer, ParseBuffer());
      ABSL_RETURN_IF_ERROR(Read("[", elements, "]"));
    }
    ABSL_ASSIGN_OR_RETURN(f.body, ParseUpToBrace());
    if (lexer_.Peek().kind != Token::Kind::kEnd) return lexer_.Expected("the end of the text");
    for (const Expr& e : ir::PostOrder(Expressions(f.body))) {
      if (e.is(ir::ExprKind::kFail) && std::ranges::count(f.failures, e.text()) == 0)
        f.failures.push_back(e.text());
    }
    return f;
  }

 private:
  // Reads each part in turn: a spelling is expected, and anything else is filled in.
  template <typename... Parts>
  absl::Status Read(Parts&&... parts) {
    absl::Status status;
    static_cast<void>(((status = ReadOne(parts)).ok() && ...));
    return status;
  }
  absl::Status ReadOne(const char* spelling) { return lexer_.Expect(spelling); }
  absl::Status ReadOne(std::string_view& name) { return Keep(name, lexer_.Word("a name")); }
  absl::Status ReadOne(int64_t& number) { return Keep(number, ir::text::ParseInt(lexer_)); }
  absl::Status ReadOne(Expr& e) { return Keep(e, ir::text::ParseExpr(lexer_, scope_)); }
  absl::Status ReadOne(Exprs& list) {
    return Keep(list, lexer_.Separated([&] { return ir::text::ParseExpr(lexer_, scope_); }));
  }
  absl::Status ReadOne(Stmts& block) {
    ABSL_RETURN_IF_ERROR(lexer_.Expect("{"));
    return Keep(block, lexer_.Nested([&] { return ParseUpToBrace(); }));
  }
  template <typename T>
  static absl::Status Keep(T& to, absl::StatusOr<T> from) {
    ABSL_ASSIGN_OR_RETURN(to, std::move(from));
    return absl::OkStatus();
  }

  Expr Variable(std::string_view name, DType dtype = DType::kI64, int lanes = 1) {
    Expr& var = scope_.vars[name];
    if (!var) var = ir::Var(std::string(name), dtype, lanes);
    return var;
  }
  Expr Variable(std::string_view name, const Expr& like) {
    return Variable(name, like.dtype(), like.lanes());
  }

  absl::StatusOr<Expr> ParseBuffer() {
    std::string_view name;
    ABSL_RETURN_IF_ERROR(Read(name, ":"));
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ir::text::ParseElementType(lexer_));
    return Variable(name, dtype);
  }

  absl::Status ParseHead(Function& f) {
    std::string_view name;
    ABSL_RETURN_IF_ERROR(Read("kernel", name, "("));
    f.name = name;
    if (lexer_.Peek().kind == Token::Kind::kWord) {
      ABSL_ASSIGN_OR_RETURN(f.buffers, lexer_.Separated([&] { return ParseBuffer(); }));
    }
    if (lexer_.Accept(";")) ABSL_RETURN_IF_ERROR(Read(f.symbols));
    ABSL_RETURN_IF_ERROR(Read(")", name, "in", f.tasks));
    f.task = Variable(name);
    if (!lexer_.Accept(",")) return absl::OkStatus();
    int64_t threads = 0;
    ABSL_RETURN_IF_ERROR(Read(name, "in", threads));
    f.thread = Variable(name);
    f.threads = static_cast<int>(threads);
    return absl::OkStatus();
  }

  absl::StatusOr<Stmts> ParseUpToBrace() {
    Stmts block;
    while (!lexer_.Accept("}")) {
      ABSL_ASSIGN_OR_RETURN(Stmt stmt, ParseStmt());
      block.push_back(std::move(stmt));
    }
    return block;
  }

  absl::Status ParseElement(Expr& buffer, Expr& index) {
    std::string_view name;
    ABSL_RETURN_IF_ERROR(Read(name, "[", index, "]"));
    buffer = Variable(name);
    return absl::OkStatus();
  }

  absl::StatusOr<Stmt> ParseStmt() {
    if (lexer_.Accept("for")) return ParseFor();
    if (lexer_.Accept("if")) return ParseIf();
    if (lexer_.Accept("let")) return ParseLet();
    if (lexer_.Accept("set")) return ParseAssign();
    if (lexer_.Accept("store")) return ParseStore();
    if (lexer_.Accept("view")) return ParseView();
    if (lexer_.Accept("prefetch")) return ParsePrefetch({.for_store = false});
    if (lexer_.Accept("prefetch_for_store")) return ParsePrefetch({.for_store = true});
    if (lexer_.Accept("mma")) return ParseMma();
    if (lexer_.Accept("shuffle")) return ParseShuffle();
    if (lexer_.Accept("barrier")) return Barrier{};
    for (uint8_t kind = 0; kind < Async::Signatures().size(); ++kind) {
      if (lexer_.Accept(Async::Signatures()[kind].name)) return ParseAsync({Async::Kind{kind}});
    }
    return lexer_.Expected("a statement or `}`");
  }

  absl::StatusOr<Stmt> ParseAsync(Async s) {
    ABSL_RETURN_IF_ERROR(s.signature().operands.empty() ? Read("(", ")")
                                                        : Read("(", s.operands, ")"));
    return s;
  }

  absl::StatusOr<Stmt> ParseFor() {
    For s;
    std::string_view name;
    ABSL_RETURN_IF_ERROR(Read(name, "in", s.begin, ",", s.end));
    s.var = Variable(name);
    ABSL_RETURN_IF_ERROR(Read(s.body));
    return s;
  }

  absl::StatusOr<Stmt> ParseIf() {
    If s;
    ABSL_RETURN_IF_ERROR(Read(s.condition, s.then));
    if (lexer_.Accept("else")) ABSL_RETURN_IF_ERROR(Read(s.otherwise));
    return s;
  }

  absl::StatusOr<Stmt> ParseLet() {
    std::string_view name;
    Expr value;
    ABSL_RETURN_IF_ERROR(Read(name, "=", value));
    return Let{Variable(name, value), value};
  }

  absl::StatusOr<Stmt> ParseAssign() {
    const Token at = lexer_.Peek();
    ABSL_ASSIGN_OR_RETURN(const auto names,
                          lexer_.Separated([&] { return lexer_.Word("a name"); }));
    Assign s;
    ABSL_RETURN_IF_ERROR(Read("=", s.values));
    if (names.size() != s.values.size()) return lexer_.Error(at, "each variable needs one value");
    for (const Expr& value : s.values) s.vars.push_back(Variable(names[s.vars.size()], value));
    return s;
  }

  absl::StatusOr<Stmt> ParseStore() {
    Store s;
    ABSL_RETURN_IF_ERROR(ParseElement(s.buffer, s.index));
    ABSL_RETURN_IF_ERROR(Read("=", s.value));
    if (lexer_.Accept("where")) ABSL_RETURN_IF_ERROR(Read(s.predicate));
    return s;
  }

  absl::StatusOr<Stmt> ParseView() {
    View s;
    std::string_view name;
    ABSL_RETURN_IF_ERROR(Read(name, "="));
    ABSL_RETURN_IF_ERROR(ParseElement(s.buffer, s.offset));
    ABSL_RETURN_IF_ERROR(Read("where", s.valid, "else", s.extent));
    s.view = Variable(name, s.buffer);
    return s;
  }

  absl::StatusOr<Stmt> ParsePrefetch(Prefetch s) {
    ABSL_RETURN_IF_ERROR(ParseElement(s.buffer, s.index));
    return s;
  }

  absl::StatusOr<Stmt> ParseMma() {
    const Token name = lexer_.Next();
    const auto unit = std::ranges::find(MatrixUnits(), name.text, &MatrixUnit::name);
    if (unit == MatrixUnits().end())
      return lexer_.Error(name, absl::StrCat("there is no matrix unit `", name.text, "`"));
    Mma s = {&*unit};
    ABSL_RETURN_IF_ERROR(Read("(", s.sums, ")", "(", s.a, ")", "(", s.b, ")"));
    return s;
  }

  absl::StatusOr<Stmt> ParseShuffle() {
    std::string_view name;
    Expr value;
    int64_t distance = 0;
    ABSL_RETURN_IF_ERROR(Read(name, "=", value, ",", distance));
    return Shuffle{Variable(name, value), value, static_cast<int>(distance)};
  }

  Lexer& lexer_;
  ir::text::Scope scope_ = {.is_kernel = true};
};

}  // namespace

absl::StatusOr<Function> Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(Lexer lexer, Lexer::Create(text));
  ABSL_ASSIGN_OR_RETURN(Function function, Parser(lexer).ParseKernel());
  ABSL_RETURN_IF_ERROR(Verify(function));
  return function;
}

}  // namespace heddle::loop
