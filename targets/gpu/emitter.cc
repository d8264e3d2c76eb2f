#include "targets/gpu/emitter.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "glog/logging.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "targets/gpu/c_arithmetic.h"
#include "targets/gpu/interval.h"

namespace heddle::gpu {
namespace {

using ir::Expr;
using ir::ExprKind;

// The 32-bit words of a uint4.
constexpr std::array kComponents = {".x", ".y", ".z", ".w"};

int LanesPerWord(DType dtype) { return 32 / BitWidth(dtype); }
int LanesPerVector(DType dtype) { return std::ssize(kComponents) * LanesPerWord(dtype); }

absl::flat_hash_set<Expr> LoadedAndStored(const loop::Stmts& body) {
  const std::vector<Expr> expressions = loop::Expressions(body);
  absl::flat_hash_set<Expr> loaded;
  for (const Expr& e : ir::PostOrder(expressions)) {
    if (e.is(ir::ExprKind::kLoad)) loaded.insert(e.operand(0));
  }
  // A buffer stands by itself only where it is stored to.
  absl::flat_hash_set<Expr> both;
  for (const Expr& e : expressions) {
    if (loaded.contains(e)) both.insert(e);
  }
  return both;
}

int CountBarriers(const loop::Stmts& block) {
  int count = 0;
  for (const auto& [node] : block) {
    if (const auto* loop = std::get_if<loop::For>(&node)) count += CountBarriers(loop->body);
    if (const auto* branch = std::get_if<loop::If>(&node))
      count += CountBarriers(branch->then) + CountBarriers(branch->otherwise);
    count += std::holds_alternative<loop::Barrier>(node);
  }
  return count;
}

// A thread has no vector arithmetic, so each lane of an expression becomes a scalar of its own.
// Vectors survive only as the 16-byte loads and stores that memory is fastest at.
class Emitter {
 public:
  Emitter(const loop::Function& function, const Dialect& dialect)
      : function_(function), dialect_(dialect) {}

  std::string Emit(bool is_dynamic) && {
    const std::vector<std::string> params = DeclareParameters();
    DeclareShared(is_dynamic);
    Define(function_.task, {0, function_.tasks.AsInt().value_or(INT32_MAX) - 1},
           dialect_.block_index);
    Define(function_.thread, {0, function_.threads - 1}, dialect_.thread_index);
    const std::string head = std::exchange(text_, {});
    EmitBlock(function_.body);
    // Any of the threads that fail may win.
    if (!function_.failures.empty())
      Line("if (failure != 0) *(volatile ", dialect_.global, " i32*)status = failure;");
    const std::string& kernel = has_warp_products_ ? dialect_.warp_kernel : dialect_.kernel;
    return absl::StrCat("\n", absl::Substitute(kernel, function_.threads), " ", function_.name, "(",
                        absl::StrJoin(params, ", "), ") {\n",
                        has_warp_products_ ? dialect_.warp_kernel_start : "", head, locals_, text_,
                        "}\n");
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    absl::StrAppend(&text_, std::string(2 * depth_, ' '), parts..., "\n");
  }

  std::string NewName(std::string_view stem) { return absl::StrCat(stem, next_name_++); }
  std::string NewName(const Expr& var, std::string_view stem) {
    return names_[{var, 0}] = NewName(stem);
  }

  std::vector<std::string> DeclareParameters() {
    std::vector<std::string> params;
    const auto add_buffer = [&](const std::string& type, const std::string& name, bool is_shared) {
      const std::string pointer = absl::StrCat(dialect_.global, " ", type, "*");
      const std::string declaration =
          absl::StrCat(pointer, " ", is_shared ? "" : dialect_.restrict, " ", name);
      if (!dialect_.buffers_have_offsets) return params.push_back(declaration);
      params.push_back(absl::Substitute("$0 u8* $1_base, i64 $1_offset", dialect_.global, name));
      Line(absl::Substitute("$0 = ($1)($2_base + $2_offset);", declaration, pointer, name));
    };
    // `restrict` promises that nothing else writes to a buffer, so the compiler may move a load
    // above a barrier. That is false of one through which threads pass values to each other.
    const absl::flat_hash_set<Expr> shared = LoadedAndStored(function_.body);
    for (const Expr& buffer : function_.buffers) {
      spaces_[buffer] = dialect_.global;
      add_buffer(StoredType(buffer.dtype()), NewName(buffer, "buffer"), shared.contains(buffer));
    }
    if (!function_.failures.empty()) {
      add_buffer("i32", "status", /*is_shared=*/false);
      Line("i32 failure = 0;");
    }
    for (const Expr& symbol : function_.symbols) params.push_back("i64 " + NewName(symbol, "size"));
    return params;
  }

  void DeclareShared(bool is_dynamic) {
    if (is_dynamic)
      Line("extern ", dialect_.shared, " u8 dynamic_shared[] __attribute__((aligned(128)));");
    for (size_t i = 0; const auto& [buffer, elements] : function_.scratch) {
      spaces_[buffer] = dialect_.shared_pointer;
      const std::string type = StoredType(buffer.dtype());
      const std::string name = NewName(buffer, "shared");
      const int64_t offset = ir::Simplify(function_.ScratchOffset(i++)).AsInt().value();
      if (is_dynamic) {
        Line(type, "* const ", name, " = (", type, "*)(dynamic_shared + ", offset, ");");
      } else {
        Line(dialect_.shared, " ", type, " ", name, "[",
             std::max<int64_t>(elements.AsInt().value(), 1), "] __attribute__((aligned(16)));");
      }
    }
  }

  std::string TypeOf(const Expr& e) {
    return intervals_.Of(e).FitsInt32() ? "i32" : ValueType(e.dtype());
  }

  void Define(const Expr& var, Interval bounds, const std::string& value) {
    intervals_.Bind(var, bounds);
    Line("const ", TypeOf(var), " ", NewName(var, "v"), " = ", value, ";");
  }

  // The name of one lane of a variable that is assigned. It is declared at the kernel's top.
  std::string Local(const Expr& var, int lane) {
    std::string& name = names_[{var, lane}];
    if (name.empty())
      absl::StrAppend(&locals_, "  ", ValueType(var.dtype()), " ", name = NewName("r"), ";\n");
    return name;
  }

  void EmitBlock(const loop::Stmts& block) {
    for (const loop::Stmt& stmt : block) {
      values_.clear();  // The last statement may have changed a variable or a buffer.
      std::visit([&](const auto& node) { EmitStmt(node); }, stmt.node);
    }
    values_.clear();
  }

  void EmitNested(const loop::Stmts& block) {
    ++depth_;
    EmitBlock(block);
    --depth_;
  }

  void EmitStmt(const loop::For& stmt) {
    const std::string begin = Value(stmt.begin);
    const std::string end = Value(stmt.end);
    // The variable reaches `end` when the loop is left.
    intervals_.Bind(stmt.var,
                    {intervals_.Of(stmt.begin).min,
                     std::max(intervals_.Of(stmt.begin).max, intervals_.Of(stmt.end).max)});
    Line(absl::Substitute("for ($0 $1 = $2; $1 < $3; ++$1) {", TypeOf(stmt.var),
                          NewName(stmt.var, "k"), begin, end));
    const bool was_long =
        std::exchange(in_long_loop_, in_long_loop_ || CountBarriers(stmt.body) > 2);
    EmitNested(stmt.body);
    in_long_loop_ = was_long;
    Line("}");
  }

  void EmitStmt(const loop::If& stmt) {
    Line("if (", Value(stmt.condition), ") {");
    EmitNested(stmt.then);
    if (!stmt.otherwise.empty()) Line("} else {");
    EmitNested(stmt.otherwise);
    Line("}");
  }

  void EmitStmt(const loop::Let& stmt) {
    const std::string value = Value(stmt.value);
    Define(stmt.var, intervals_.Of(stmt.value), value);
  }

  void EmitStmt(const loop::Assign& stmt) {
    std::vector<std::string> assignments;
    for (size_t i = 0; i < stmt.vars.size(); ++i) {
      for (int lane = 0; lane < stmt.vars[i].lanes(); ++lane) {
        std::string value = Value(stmt.values[i], lane);
        if (stmt.values[i].is(ExprKind::kVar))
          value = Temporary(ValueType(stmt.values[i].dtype()), value);
        assignments.push_back(absl::StrCat(Local(stmt.vars[i], lane), " = ", value, ";"));
      }
    }
    for (const std::string& assignment : assignments) Line(assignment);
  }

  void EmitStmt(const loop::Store& stmt) {
    const auto& [buffer, index, value, predicate] = stmt;
    if (!IsVectorAccess(buffer, index, predicate)) {
      for (int lane = 0; lane < index.lanes(); ++lane) {
        const std::string guard = Guard(predicate, lane);
        const std::string stored = Value(value, lane);
        Line(guard, ElementAt(buffer, index, lane), " = ", stored, ";");
      }
      return;
    }
    const std::string guard = Guard(predicate);
    const std::vector<std::string> words = Words({&value, 1});
    auto word = words.begin();
    for (int lane = 0; lane < index.lanes(); lane += LanesPerVector(value.dtype())) {
      const std::string place = VectorAt(buffer, index, lane);
      const std::string vector = NewName("t");
      Line("uint4 ", vector, ";");
      for (const char* component : kComponents) Line(vector, component, " = ", *word++, ";");
      Line(guard, place, " = ", vector, ";");
    }
  }

  void EmitStmt(const loop::Mma& stmt) {
    has_warp_products_ = true;
    std::vector<std::string> arguments = LanesOf(stmt.sums);
    for (const std::vector<Expr>* fragment : {&stmt.a, &stmt.b}) {
      const std::vector<std::string> more =
          stmt.unit->reads_shared ? std::vector{AddressOf(fragment->at(0)), Value(fragment->at(1))}
                                  : Words(*fragment);
      arguments.insert(arguments.end(), more.begin(), more.end());
    }
    Line(stmt.unit->spelling, "(", absl::StrJoin(arguments, ", "), ");");
  }

  void EmitStmt(const loop::Async& stmt) {
    const auto& [name, letters] = stmt.signature();
    if (letters == "v") {
      for (const std::string& lane : LanesOf(stmt.operands)) Line(name, "(", lane, ");");
      return;
    }
    std::vector<std::string> arguments;
    for (const Expr& operand : stmt.operands)
      arguments.push_back(letters[arguments.size()] == 'p' ? AddressOf(operand) : Value(operand));
    Line(name, "(", absl::StrJoin(arguments, ", "), ");");
  }

  void EmitStmt(const loop::Barrier&) { Line(dialect_.barrier, ";"); }

  void EmitStmt(const loop::Shuffle& stmt) {
    const std::string theirs = Shuffled(stmt.var.dtype(), Value(stmt.value), stmt.distance);
    Line(Local(stmt.var, 0), " = ", theirs, ";");
  }

  static void EmitStmt(const loop::View&) { LOG(FATAL) << "a GPU kernel has no views"; }
  static void EmitStmt(const loop::Prefetch&) { LOG(FATAL) << "a GPU kernel does not prefetch"; }

  // Whether the lanes are whole, aligned vectors, of which all are accessed or none.
  static bool IsVectorAccess(const Expr& buffer, const Expr& index, const Expr& predicate) {
    if (BitWidth(buffer.dtype()) > 32 || buffer.dtype() == DType::kBool) return false;
    const int lanes = LanesPerVector(buffer.dtype());
    return index.is(ExprKind::kRamp) && index.lanes() % lanes == 0 && index.operand(1) == 1 &&
           predicate.lanes() == 1 && ir::Simplify(FloorMod(index.operand(0), lanes)) == 0;
  }

  std::string VectorAt(const Expr& buffer, const Expr& ramp, int lane) {
    const std::string first = Value(ramp, lane);
    return absl::Substitute("*($0 uint4*)($1 + $2)", spaces_.at(buffer), Value(buffer), first);
  }

  std::vector<std::string> LanesOf(std::span<const Expr> vectors) {
    std::vector<std::string> lanes;
    for (const Expr& e : vectors) {
      for (int lane = 0; lane < e.lanes(); ++lane) lanes.push_back(Value(e, lane));
    }
    return lanes;
  }

  // The lanes of `vectors`, in words of 32 bits. Compilers see through this where the lanes came
  // from one word, unless that was in an earlier turn of a loop.
  std::vector<std::string> Words(std::span<const Expr> vectors) {
    const DType dtype = vectors[0].dtype();
    const std::vector<std::string> lanes = LanesOf(vectors);
    std::vector<std::string> words;
    for (size_t i = 0; i < lanes.size(); i += LanesPerWord(dtype)) {
      words.push_back(ToBits(dtype, lanes[i]));
      for (int j = 1; j < LanesPerWord(dtype); ++j)
        absl::StrAppend(&words.back(), " | (u32)", ToBits(dtype, lanes[i + j]), " << ",
                        j * BitWidth(dtype));
    }
    return words;
  }

  // What makes the statement after it depend on `predicate`.
  std::string Guard(const Expr& predicate, int lane = 0) {
    return predicate == ir::Bool(true) ? "" : absl::StrCat("if (", Value(predicate, lane), ") ");
  }

  std::string ElementAt(const Expr& buffer, const Expr& index, int lane) {
    // Clang would hoist a pointer for each constant offset out of a loop, more than registers hold.
    const bool hides = in_long_loop_ && !dialect_.obscure.empty() &&
                       std::ranges::count(function_.buffers, buffer) > 0 &&
                       intervals_.Of(index).FitsInt32();
    const std::string at = Value(index, lane);
    return absl::StrCat(Value(buffer), "[",
                        hides ? absl::StrCat(dialect_.obscure, "(", at, ")") : at, "]");
  }

  std::string AddressOf(const Expr& place) {
    return "&" + ElementAt(place.operand(0), place.operand(1), 0);
  }

  std::string Temporary(const std::string& type, const std::string& value) {
    const std::string name = NewName("t");
    Line("const ", type, " ", name, " = ", value, ";");
    return name;
  }

  // Returns a variable or a literal that holds one lane of `e`.
  std::string Value(const Expr& e, int lane = 0) {
    if (e.lanes() == 1) lane = 0;
    if (const auto it = values_.find({e, lane}); it != values_.end()) return it->second;
    const std::string value = Build(e, lane);
    return values_[{e, lane}] = value;
  }

  std::string Build(const Expr& e, int lane) {
    switch (e.kind()) {
      case ExprKind::kInt:
      case ExprKind::kFloat:
        return Literal(e);
      case ExprKind::kSymbol:
      case ExprKind::kVar:
        return names_.at({e, lane});
      case ExprKind::kBroadcast:
        return Value(e.operand(0));
      case ExprKind::kRamp:
        return Value(e.operand(0) + e.operand(1) * ir::Int(e.dtype(), lane));
      case ExprKind::kLanes:
        return Value(e.operand(0), static_cast<int>(e.node().payload) + lane);
      case ExprKind::kZip: {
        const auto [operand, source] = loop::SourceInZip(e, lane);
        return Value(e.operand(operand), source);
      }
      case ExprKind::kAny: {
        std::vector<std::string> lanes;
        for (int i = 0; i < e.operand(0).lanes(); ++i) lanes.push_back(Value(e.operand(0), i));
        return Temporary("bool", absl::StrJoin(lanes, " || "));
      }
      case ExprKind::kFail: {
        const auto code =
            std::ranges::find(function_.failures, e.text()) - function_.failures.begin() + 1;
        Line("if (", Value(e.operand(0)), " && failure == 0) failure = ", code, ";");
        return Literal(ir::Constant(e.dtype(), 0));
      }
      case ExprKind::kLoad:
        return Load(e, lane);
      default:
        break;
    }
    std::vector<std::string> operands;
    for (const Expr& operand : e.operands()) operands.push_back(Value(operand, lane));
    const std::optional<std::string> plain = PlainIndexArithmetic(e, operands);
    return Temporary(TypeOf(e), plain ? *plain : Arithmetic(e, operands));
  }

  std::string Load(const Expr& e, int lane) {
    const Expr& buffer = e.operand(0);
    const Expr& index = e.operand(1);
    const Expr& predicate = e.operand(2);
    if (IsVectorAccess(buffer, index, predicate)) {
      LoadVector(e, lane - lane % LanesPerVector(e.dtype()));
      return values_.at({e, lane});
    }
    std::string element = ElementAt(buffer, index, lane);
    if (predicate != ir::Bool(true))
      element = absl::StrCat(Value(predicate, lane), " ? ", element, " : 0");
    return Temporary(ValueType(e.dtype()), element);
  }

  // Gives values to one vector's worth of the lanes of a load, from `lane` on.
  void LoadVector(const Expr& e, int lane) {
    const std::string place = VectorAt(e.operand(0), e.operand(1), lane);
    const std::string guard = Guard(e.operand(2));
    const std::string vector = NewName("t");
    Line("uint4 ", vector, ";");
    if (!guard.empty()) Line(absl::Substitute("$0.x = $0.y = $0.z = $0.w = 0;", vector));
    Line(guard, vector, " = ", place, ";");
    for (const char* component : kComponents) {
      for (int shift = 0; shift < 32; shift += BitWidth(e.dtype())) {
        values_[{e, lane++}] = FromBits(e.dtype(), absl::StrCat(vector, component, " >> ", shift));
      }
    }
  }

  // C's own operator, if the bounds show that it cannot overflow or round the wrong way.
  std::optional<std::string> PlainIndexArithmetic(const Expr& e,
                                                  std::span<const std::string> operands) {
    if (e.dtype() != DType::kI64 || operands.size() != 2) return std::nullopt;
    const auto infix = [&](const char* op) { return absl::StrCat(operands[0], op, operands[1]); };
    const bool narrow = intervals_.Of(e).FitsInt32();
    const bool positive =
        intervals_.Of(e.operand(0)).min >= 0 && intervals_.Of(e.operand(1)).min > 0;
    if (narrow && e.is(ExprKind::kAdd)) return infix(" + ");
    if (narrow && e.is(ExprKind::kSub)) return infix(" - ");
    if (narrow && e.is(ExprKind::kMul)) return infix(" * ");
    // A signed quotient would cost a correction for a sign that is never there.
    const auto divide = [&](const char* op) {
      return intervals_.Of(e.operand(0)).FitsInt32() ? "(u32)" + infix(op) : infix(op);
    };
    if (positive && e.is(ExprKind::kFloorDiv)) return divide(" / ");
    if (positive && e.is(ExprKind::kFloorMod)) return divide(" % ");
    return std::nullopt;
  }

  const loop::Function& function_;
  const Dialect& dialect_;
  std::string text_;
  std::string locals_;
  int depth_ = 1;
  int next_name_ = 0;
  bool has_warp_products_ = false;
  bool in_long_loop_ = false;  // One of several stages.
  Intervals intervals_;
  absl::flat_hash_map<Expr, std::string> spaces_;                  // A buffer's address space.
  absl::flat_hash_map<std::pair<Expr, int>, std::string> names_;   // Of each lane of a variable.
  absl::flat_hash_map<std::pair<Expr, int>, std::string> values_;  // What this statement computed.
};

}  // namespace

std::string EmitPrelude(const Dialect& dialect) {
  return dialect.prelude + absl::Substitute(HelperFunctions(), dialect.function);
}

std::string EmitKernel(const loop::Function& function, const Dialect& dialect, bool is_dynamic) {
  return Emitter(function, dialect).Emit(is_dynamic);
}

}  // namespace heddle::gpu
