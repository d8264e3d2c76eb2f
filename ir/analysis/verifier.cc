#include "ir/analysis/verifier.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "base/limits.h"
#include "base/strings.h"
#include "ir/analysis/verify_call.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "ir/op.h"
#include "ir/ops.h"
#include "ir/te.h"

namespace heddle::ir {
namespace {

using Values = std::vector<std::unique_ptr<Value>>;

// A set that can go back to an earlier state, as the names in nested scopes do.
template <typename T>
class ScopedSet {
 public:
  bool contains(const T& item) const { return items_.contains(item); }
  size_t size() const { return order_.size(); }

  // Returns whether `item` is new.
  bool Insert(const T& item) {
    if (!items_.insert(item).second) return false;
    order_.push_back(item);
    return true;
  }
  void ShrinkTo(size_t size) {
    for (; order_.size() > size; order_.pop_back()) items_.erase(order_.back());
  }

 private:
  absl::flat_hash_set<T> items_;
  std::vector<T> order_;
};

absl::Status CheckValues(const Values& values, const Node* owner) {
  for (const std::unique_ptr<Value>& value : values) {
    if (value == nullptr) return Invalid("a parameter or result is null");
    if (value->node != owner) return Invalid("a value does not point to the node that computes it");
    ABSL_RETURN_IF_ERROR(CheckType(value->type));
  }
  return absl::OkStatus();
}

// What an attribute says about sizes. Null parts come back as undefined expressions.
Exprs SizesIn(const Attr& attr) {
  if (const auto* exprs = std::get_if<Exprs>(&attr)) return *exprs;
  const auto* program = std::get_if<TeProgram>(&attr);
  if (program == nullptr) return {};
  if (*program == nullptr) return {Expr()};
  Exprs sizes = te::Symbols(**program);
  for (const te::Requirement& requirement : (*program)->requirements) {
    sizes.push_back(requirement.condition);
  }
  return sizes;
}

// An op with no tensor expression lists the symbols that it defines in this attribute.
bool DefinesSymbols(const Node& node, std::string_view attr) {
  return node.op->define == nullptr && attr == "symbols";
}

// Checks that sequences, optionals and maps are spelled as base/role.h says.
template <typename Ports, typename PortValues>
absl::Status CheckRoles(const Ports& ports, const PortValues& values) {
  // Beyond either end there is no port, and so no role.
  const auto is = [&](size_t i, Role role) { return i < ports.size() && ports[i].role == role; };
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type& type = values[i]->type;
    std::string_view needed;
    if (is(i, Role::kPresence) && !(type == Type{DType::kBool, {}} &&
                                    (is(i + 1, Role::kTensor) || is(i + 1, Role::kElements)))) {
      needed = "a bool scalar, ahead of a tensor or a sequence";
    } else if (is(i, Role::kElements) && !(type.rank() == 1 && is(i + 1, Role::kShapes))) {
      needed = "a vector, ahead of the sequence's shapes";
    } else if (is(i, Role::kShapes) &&
               !(type.dtype == DType::kI64 && type.rank() == 2 && is(i - 1, Role::kElements))) {
      needed = "an i64 matrix, after the sequence's elements";
    } else if (is(i, Role::kKeys) &&
               !((type.dtype == DType::kI64 || type.dtype == DType::kString) && type.rank() == 1 &&
                 is(i + 1, Role::kValues))) {
      needed = "a vector of i64s or strings, ahead of the map's values";
    } else if (is(i, Role::kValues) &&
               !(is(i - 1, Role::kKeys) && (type.rank() == 1 || type.rank() == 2) &&
                 type.shape.back() == values[i - 1]->type.shape[0])) {
      needed = "a vector or a matrix with a column for each of the keys before it";
    }
    if (is(i, Role::kHead) && !(std::is_same_v<Ports, std::vector<Input>> && IsFloat(type.dtype)))
      needed = "an input that holds floats";
    if (!needed.empty()) return Invalid("for its role, \"", ports[i].name, "\" must be ", needed);
  }
  return absl::OkStatus();
}

// A call, which is checked once every function is known to be well formed.
struct CallSite {
  size_t function;
  const Node* node;
  absl::flat_hash_set<Expr> fresh;  // The symbols that its results define.
};

class FunctionVerifier {
 public:
  // Adds the calls of function number `index` to `calls`.
  FunctionVerifier(size_t index, const StringTable& strings, std::vector<CallSite>& calls)
      : index_(index), strings_(strings), calls_(calls) {}

  absl::Status Verify(const Function& function) {
    const Block& body = function.body;
    if (function.inputs.size() != body.params.size()) {
      return Invalid("there are ", body.params.size(), " parameters, but ", function.inputs.size(),
                     " input names");
    }
    if (function.outputs.size() != body.results.size()) {
      return Invalid("there are ", body.results.size(), " results, but ", function.outputs.size(),
                     " output names");
    }
    absl::flat_hash_set<std::string_view> names;
    for (const Input& input : function.inputs) {
      if (!names.insert(input.name).second)
        return Invalid("two inputs are named \"", input.name, "\"");
    }
    ABSL_RETURN_IF_ERROR(VerifyBlock(body, nullptr));
    for (size_t i = 0; i < body.params.size(); ++i) {
      ABSL_RETURN_IF_ERROR(CheckInitial(function.inputs[i], body.params[i]->type));
    }
    ABSL_RETURN_IF_ERROR(CheckRoles(function.inputs, body.params));
    return CheckRoles(function.outputs, body.results);
  }

  // The node that the last error is about, if any.
  const Node* culprit() const { return culprit_; }

 private:
  absl::Status VerifyBlock(const Block& block, const Node* owner) {
    const size_t outer_values = values_.size();
    const size_t outer_symbols = symbols_.size();
    ABSL_RETURN_IF_ERROR(CheckValues(block.params, nullptr));
    ABSL_RETURN_IF_ERROR(Define(block.params));
    for (const Node& node : block.nodes) {
      culprit_ = &node;
      ABSL_RETURN_IF_ERROR(VerifyNode(node));
    }
    culprit_ = owner;
    ABSL_RETURN_IF_ERROR(CheckUses(block.results, "the block's result"));
    values_.ShrinkTo(outer_values);
    symbols_.ShrinkTo(outer_symbols);
    return absl::OkStatus();
  }

  absl::Status VerifyNode(const Node& node) {
    if (node.op == nullptr) return Invalid("a node has no op");
    ABSL_RETURN_IF_ERROR(CheckValues(node.results, &node));
    ABSL_RETURN_IF_ERROR(CheckUses(node.operands, "operand"));
    for (const auto& [name, attr] : node.attrs) {
      if (!DefinesSymbols(node, name)) ABSL_RETURN_IF_ERROR(CheckSizes(SizesIn(attr)));
      if (const auto* tensor = std::get_if<Tensor>(&attr))
        ABSL_RETURN_IF_ERROR(CheckTexts(*tensor));
    }
    ABSL_RETURN_IF_ERROR(VerifyBlocks(node));
    ABSL_RETURN_IF_ERROR(CheckTypes(node));
    for (const auto& [name, attr] : node.attrs) {
      if (DefinesSymbols(node, name)) ABSL_RETURN_IF_ERROR(DefineFresh(SizesIn(attr)));
    }
    if (node.op == &ops::kCall) calls_.push_back({index_, &node, FreshSymbols(node.results)});
    return Define(node.results);
  }

  absl::Status CheckInitial(const Input& input, const Type& type) const {
    if (!input.initial) return absl::OkStatus();
    if (TypeOf(*input.initial) == type) return CheckTexts(*input.initial);
    return Invalid("the input \"", input.name, "\" is ", ToString(type),
                   ", but its initial value is ", input.initial->TypeName());
  }

  absl::Status CheckTexts(const Tensor& constant) const {
    for (int64_t i = 0; constant.dtype() == DType::kString && i < constant.size(); ++i) {
      if (strings_.Find(constant.IntAt(i)).ok()) continue;
      return Invalid("the module has no text for element ", i, " of a string constant");
    }
    return absl::OkStatus();
  }

  absl::flat_hash_set<Expr> FreshSymbols(const Values& values) const {
    absl::flat_hash_set<Expr> fresh;
    for (const std::unique_ptr<Value>& value : values) {
      for (const Expr& dim : value->type.shape) {
        if (dim.is(ExprKind::kSymbol) && !symbols_.contains(dim)) fresh.insert(dim);
      }
    }
    return fresh;
  }

  absl::Status VerifyBlocks(const Node& node) {
    if (node.blocks.empty()) return absl::OkStatus();
    if (++depth_ > kMaxNesting) return Invalid("blocks may nest only ", kMaxNesting, " deep");
    const bool was_fused = fused_;
    ScopedSet<const Value*> hidden;
    if (node.op == &ops::kFused) {
      std::swap(values_, hidden);
      fused_ = true;
    }
    for (const Block& block : node.blocks) ABSL_RETURN_IF_ERROR(VerifyBlock(block, &node));
    if (node.op == &ops::kFused) std::swap(values_, hidden);
    fused_ = was_fused;
    --depth_;
    return absl::OkStatus();
  }

  absl::Status CheckTypes(const Node& node) const {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Type> types, InferTypes(node));
    if (types.size() != node.results.size()) {
      return Invalid("it has ", node.results.size(), " results, but must have ", types.size());
    }
    for (int i = 0; i < std::ssize(types); ++i) {
      if (node.result(i)->type == types[i]) continue;
      return Invalid("result ", i, " is ", ToString(node.result(i)->type), ", but must be ",
                     ToString(types[i]));
    }
    return node.op == &ops::kLoop ? CheckCarriedSizes(node) : absl::OkStatus();
  }

  // An iteration sets the dimensions that change, and must not overwrite a size from outside.
  absl::Status CheckCarriedSizes(const Node& loop) const {
    const Values& params = loop.blocks[0].params;
    for (size_t i = 0; i < params.size(); ++i) {
      const Shape& initial = loop.operands[i + 1]->type.shape;
      for (size_t axis = 0; axis < initial.size(); ++axis) {
        const Expr& dim = params[i]->type.shape[axis];
        if (dim == initial[axis] || (dim.is(ExprKind::kSymbol) && !symbols_.contains(dim)))
          continue;
        return Invalid("a carried dimension that starts as ", ToString(initial[axis]),
                       " must stay that or be a fresh symbol, but is ", ToString(dim));
      }
    }
    return absl::OkStatus();
  }

  // A use may dangle, so this compares its address and never follows it.
  absl::Status CheckUses(const std::vector<Value*>& uses, std::string_view what) const {
    for (size_t i = 0; i < uses.size(); ++i) {
      if (values_.contains(uses[i])) continue;
      return Invalid(what, " ", i, " is not defined ahead of its use",
                     fused_ ? " within the fused body, which sees only its parameters" : "");
    }
    return absl::OkStatus();
  }

  absl::Status CheckSizes(const Exprs& sizes) const {
    for (const Expr& size : sizes) {
      if (!size) return Invalid("an attribute is undefined");
      if (!IsSizeExpr(size)) {
        return Invalid(ToString(size), " is not arithmetic on i64 and bool over symbols alone");
      }
    }
    for (const Expr& e : PostOrder(sizes)) {
      if (e.is(ExprKind::kSymbol) && !symbols_.contains(e)) {
        return Invalid("the symbol ", ToString(e), " is not defined here; an input or an earlier ",
                       "result must have it as a whole dimension");
      }
    }
    return absl::OkStatus();
  }

  absl::Status DefineFresh(const Exprs& symbols) {
    for (const Expr& symbol : symbols) {
      if (!symbol || !symbol.is(ExprKind::kSymbol) || !symbols_.Insert(symbol)) {
        return Invalid(ToString(symbol), " must be a fresh symbol");
      }
    }
    return absl::OkStatus();
  }

  // The values arrive together, so one may use a symbol that a later one defines.
  absl::Status Define(const Values& values) {
    for (const std::unique_ptr<Value>& value : values) {
      values_.Insert(value.get());
      for (const Expr& dim : value->type.shape) {
        if (dim.is(ExprKind::kSymbol)) symbols_.Insert(dim);
      }
    }
    for (const std::unique_ptr<Value>& value : values) {
      ABSL_RETURN_IF_ERROR(CheckSizes(value->type.shape));
    }
    return absl::OkStatus();
  }

  size_t index_;
  const StringTable& strings_;
  std::vector<CallSite>& calls_;
  ScopedSet<const Value*> values_;
  ScopedSet<Expr> symbols_;
  bool fused_ = false;
  int depth_ = 0;
  const Node* culprit_ = nullptr;
};

}  // namespace

std::optional<Defect> FindDefect(const Module& module) {
  if (module.functions.size() > kMaxFunctions) {
    return Defect{kMaxFunctions, nullptr,
                  absl::StrCat("a module may have only ", kMaxFunctions, " functions")};
  }
  std::vector<CallSite> calls;
  absl::flat_hash_set<std::string_view> names;
  for (size_t i = 0; i < module.functions.size(); ++i) {
    if (!names.insert(module.functions[i].name).second) {
      return Defect{i, nullptr, "an earlier function has the same name"};
    }
    FunctionVerifier verifier(i, module.strings, calls);
    if (const absl::Status status = verifier.Verify(module.functions[i]); !status.ok()) {
      return Defect{i, verifier.culprit(), std::string(status.message())};
    }
  }
  for (const CallSite& call : calls) {
    if (const absl::Status status = VerifyCall(*call.node, call.fresh, module); !status.ok()) {
      return Defect{call.function, call.node, std::string(status.message())};
    }
  }
  return std::nullopt;
}

absl::Status Verify(const Module& module) {
  if (module.functions.empty()) return Invalid("the module has no function");
  const std::optional<Defect> defect = FindDefect(module);
  if (!defect) return absl::OkStatus();
  const bool has_name = defect->node != nullptr && defect->node->op != nullptr;
  return Invalid("in @", module.functions[defect->function].name, ": ",
                 has_name ? Describe(*defect->node) + ": " : "", defect->cause);
}

}  // namespace heddle::ir
