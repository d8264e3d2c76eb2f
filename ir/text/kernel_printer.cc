#include "ir/text/kernel_printer.h"

#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/text/expr_printer.h"

namespace heddle::loop {
namespace {

class Printer {
 public:
  explicit Printer(const Function& function) : text_(ir::PrinterOfOneScope(function.symbols)) {
    const auto declare = [&](std::string* out, const Expr& buffer) { *out += Declaration(buffer); };
    out_ =
        absl::StrCat("kernel ", function.name, "(", absl::StrJoin(function.buffers, ", ", declare));
    if (!function.symbols.empty()) Add("; ", function.symbols);
    Add(") ", function.task, " in ", function.tasks);
    if (function.thread) Add(", ", function.thread, " in ", Expr(function.threads));
    Add(" {\n");
    for (const auto& [buffer, elements] : function.scratch)
      Add("  scratch ", Declaration(buffer), "[", elements, "]\n");
    Print(function.body);
    Add("}\n");
  }

  std::string Finish() && { return std::move(out_); }

 private:
  std::string Declaration(const Expr& buffer) const {
    return absl::StrCat(text_(buffer), ": ", Name(buffer.dtype()));
  }

  // Names are given out on first use, so parts are printed one by one, in reading order.
  template <typename... Parts>
  void Add(const Parts&... parts) {
    const absl::Overload add{
        [&](std::string_view part) { out_ += part; }, [&](const Expr& e) { out_ += text_(e); },
        [&](const std::vector<Expr>& list) {
          out_ += absl::StrJoin(list, ", ", [&](std::string* to, auto& e) { *to += text_(e); });
        }};
    (add(parts), ...);
  }

  void Print(const Stmts& block) {
    indent_ += "  ";
    for (const Stmt& stmt : block) {
      Add(indent_);
      std::visit([&](const auto& node) { Print(node); }, stmt.node);
      Add("\n");
    }
    indent_.resize(indent_.size() - 2);
  }

  void PrintNested(const Stmts& block) {
    Add(" {\n");
    Print(block);
    Add(indent_, "}");
  }

  void Print(const For& s) {
    Add("for ", s.var, " in ", s.begin, ", ", s.end);
    PrintNested(s.body);
  }

  void Print(const If& s) {
    Add("if ", s.condition);
    PrintNested(s.then);
    if (s.otherwise.empty()) return;
    Add(" else");
    PrintNested(s.otherwise);
  }

  void Print(const Store& s) {
    Add("store ", s.buffer, "[", s.index, "] = ", s.value);
    if (s.predicate != ir::Bool(true)) Add(" where ", s.predicate);
  }

  void Print(const View& s) {
    Add("view ", s.view, " = ", s.buffer, "[", s.offset, "] where ", s.valid, " else ",
        Expr(s.extent));
  }

  void Print(const Prefetch& s) {
    Add(s.for_store ? "prefetch_for_store " : "prefetch ", s.buffer, "[", s.index, "]");
  }

  void Print(const Let& s) { Add("let ", s.var, " = ", s.value); }
  void Print(const Assign& s) { Add("set ", s.vars, " = ", s.values); }
  void Print(const Mma& s) { Add("mma ", s.unit->name, " (", s.sums, ") (", s.a, ") (", s.b, ")"); }
  void Print(const Shuffle& s) { Add("shuffle ", s.var, " = ", s.value, ", ", Expr(s.distance)); }
  void Print(const Async& s) { Add(s.signature().name, "(", s.operands, ")"); }
  void Print(const Barrier&) { Add("barrier"); }

  std::function<std::string(const Expr&)> text_;
  std::string out_;
  std::string indent_;
};

}  // namespace

std::string ToString(const Function& function) { return Printer(function).Finish(); }

}  // namespace heddle::loop
