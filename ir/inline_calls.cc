#include "ir/inline_calls.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "ir/clone.h"
#include "ir/ops.h"

namespace heddle::ir {
namespace {

using Names = absl::flat_hash_set<std::string>;
using Values = std::vector<Value*>;

// Functions that each call the next twice double in size at every level.
constexpr int64_t kMostInlinedNodes = 1'000'000;

const std::string& CalleeOf(const Node& call) { return call.attrs.Get<std::string>("callee"); }

// The functions that `function` calls, directly or not.
Names Reachable(const Module& module, const Function& function) {
  Names names;
  for (std::vector<const Function*> waiting = {&function}; !waiting.empty();) {
    const Function* caller = waiting.back();
    waiting.pop_back();
    Walk(caller->body, [&](const Node& node) {
      if (node.op == &ops::kCall && names.insert(CalleeOf(node)).second)
        waiting.push_back(module.Find(CalleeOf(node)));
    });
  }
  return names;
}

bool IsPlaced(const Node& call, const Function& callee) {
  const auto has_device = [](const auto& value) { return !value->device.unconstrained(); };
  return std::ranges::any_of(call.results, has_device) ||
         std::ranges::any_of(callee.body.params, has_device) ||
         !std::ranges::all_of(callee.outputs, &VirtualDevice::unconstrained, &Output::device);
}

Result WithShape(Value* value, const Shape& shape, Builder& builder) {
  if (value->type.shape == shape) return value;
  return builder.Emit(ops::kReshape, {value}, {{"shape", shape}});
}

class Inliner {
 public:
  Inliner(Module& module, const InlineCallsOptions& options)
      : module_(module), options_(options), fresh_(module) {
    for (const Function& function : module.functions) {
      if (Reachable(module, function).contains(function.name)) recursive_.insert(function.name);
    }
  }

  bool changed() const { return changed_; }

  // `visible` has the symbols that are defined around the block.
  void Run(Block& block, absl::flat_hash_set<Expr> visible) {
    const auto define = [&](const std::vector<std::unique_ptr<Value>>& values) {
      for (const auto& value : values)
        visible.insert(value->type.shape.begin(), value->type.shape.end());
    };
    define(block.params);
    for (auto it = block.nodes.begin(); it != block.nodes.end();) {
      Update(it->operands);
      if (it->op == &ops::kCall && Inline(block, it, visible)) {
        // The callee's nodes come next, and may be calls too.
        removed_.splice(removed_.end(), block.nodes, it++);
        continue;
      }
      for (Block& inner : it->blocks) Run(inner, visible);
      define(it->results);
      if (it->op == &ops::kReadSizes) {
        for (const Expr& symbol : it->attrs.Get<Exprs>("symbols")) visible.insert(symbol);
      }
      ++it;
    }
    Update(block.results);
  }

 private:
  void Update(Values& values) const {
    for (Value*& value : values) {
      while (replaced_.contains(value)) value = replaced_.at(value);
    }
  }

  // Puts the callee's nodes after `call`. A call may always stay, so a failure is no error.
  bool Inline(Block& block, std::list<Node>::iterator call,
              const absl::flat_hash_set<Expr>& visible) {
    const Function& callee = *module_.Find(CalleeOf(*call));
    if (recursive_.contains(callee.name) || inlined_nodes_ > kMostInlinedNodes ||
        (!options_.placed_calls && IsPlaced(*call, callee))) {
      return false;
    }
    Block copy;
    Builder builder(copy);
    builder.set_sources(call->sources);
    const absl::StatusOr<Values> results = Expand(*call, callee, visible, builder);
    if (!results.ok()) return false;
    for (int i = 0; Value* result : *results) replaced_[call->result(i++)] = result;
    Walk(copy, [&](const Node&) { ++inlined_nodes_; });
    block.nodes.splice(std::next(call), copy.nodes);
    return changed_ = true;
  }

  absl::StatusOr<Values> Expand(const Node& call, const Function& callee,
                                const absl::flat_hash_set<Expr>& visible, Builder& builder) {
    const auto& params = callee.body.params;
    ExprMap symbols;
    for (size_t i = 0; i < params.size(); ++i) {
      for (int axis = 0; const Expr& dim : params[i]->type.shape) {
        if (dim.is(ExprKind::kSymbol)) symbols.try_emplace(dim, call.operands[i]->type.shape[axis]);
        ++axis;
      }
    }
    for (const Expr& symbol : SymbolsOf(callee.body)) {
      if (!symbols.contains(symbol)) symbols[symbol] = fresh_.Like(symbol);
    }
    Values arguments;
    for (size_t i = 0; i < params.size(); ++i) {
      Shape shape = params[i]->type.shape;
      for (Expr& dim : shape) dim = Simplify(Substitute(dim, symbols));
      ABSL_ASSIGN_OR_RETURN(arguments.emplace_back(), WithShape(call.operands[i], shape, builder));
    }
    ABSL_ASSIGN_OR_RETURN(Values results, CloneBlock(callee.body, arguments, builder, symbols));
    ABSL_RETURN_IF_ERROR(DefineResultSymbols(call, results, visible, builder));
    for (int i = 0; Value*& result : results) {
      ABSL_ASSIGN_OR_RETURN(result, WithShape(result, call.result(i++)->type.shape, builder));
    }
    return results;
  }

  // Later nodes know some of the results' dimensions by symbols that the call defined.
  static absl::Status DefineResultSymbols(const Node& call, const Values& results,
                                          const absl::flat_hash_set<Expr>& visible,
                                          Builder& builder) {
    Exprs symbols;
    Exprs sizes;
    for (int i = 0; i < std::ssize(results); ++i) {
      for (int axis = 0; axis < results[i]->type.rank(); ++axis) {
        const Expr& dim = call.result(i)->type.shape[axis];
        if (!dim.is(ExprKind::kSymbol) || visible.contains(dim) || std::ranges::count(symbols, dim))
          continue;
        symbols.push_back(dim);
        sizes.push_back(results[i]->type.shape[axis]);
      }
    }
    if (symbols.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        Value* const vector,
        builder.Emit(ops::kSizes, {}, {{"values", sizes}, {"shape", Ints{std::ssize(sizes)}}}));
    return builder.EmitNode(ops::kReadSizes, {vector}, {{"symbols", symbols}}).status();
  }

  Module& module_;
  const InlineCallsOptions& options_;
  FreshSymbols fresh_;
  Names recursive_;
  absl::flat_hash_map<const Value*, Value*> replaced_;
  std::list<Node> removed_;  // Kept so that no new value takes a replaced one's address.
  int64_t inlined_nodes_ = 0;
  bool changed_ = false;
};

}  // namespace

bool InlineCalls(Module& module, const InlineCallsOptions& options) {
  if (module.functions.size() < 2) return false;
  const Names called_before = Reachable(module, module.functions.front());
  Inliner inliner(module, options);
  for (Function& function : module.functions) inliner.Run(function.body, {});

  Names needed = {module.functions.front().name};
  for (const Function& function : module.functions) {
    if (&function != &module.functions.front() && called_before.contains(function.name)) continue;
    needed.insert(function.name);
    needed.merge(Reachable(module, function));
  }
  std::erase_if(module.functions, [&](const Function& f) { return !needed.contains(f.name); });
  return inliner.changed();
}

}  // namespace heddle::ir
