#include "ir/transforms/inline_calls.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "base/limits.h"
#include "ir/ops.h"
#include "ir/transforms/clone.h"

namespace heddle::ir {
namespace {

using Functions = absl::flat_hash_set<const Function*>;
using Values = std::vector<Value*>;

// Which functions of a module called which when this was made.
class CallGraph {
 public:
  explicit CallGraph(Module& module) {
    for (Function& function : module.functions) by_name_[function.name] = &function;
    for (const Function& function : module.functions) callees_[&function] = CalleesOf(function);
  }

  Function& CalleeOf(const Node& call) const {
    return *by_name_.at(call.attrs.Get<std::string>("callee"));
  }

  // The distinct functions that `caller` calls now, in order.
  std::vector<Function*> CalleesOf(const Function& caller) const {
    std::vector<Function*> callees;
    Functions seen;
    Walk(caller.body, [&](const Node& node) {
      if (node.op == &ops::kCall && seen.insert(&CalleeOf(node)).second)
        callees.push_back(&CalleeOf(node));
    });
    return callees;
  }

  // The functions that `function` calls, directly or not.
  Functions Reachable(const Function& function) const {
    Functions reached;
    for (std::vector<const Function*> waiting = {&function}; !waiting.empty();) {
      const Function* caller = waiting.back();
      waiting.pop_back();
      for (const Function* callee : callees_.at(caller)) {
        if (reached.insert(callee).second) waiting.push_back(callee);
      }
    }
    return reached;
  }

 private:
  absl::flat_hash_map<std::string, Function*> by_name_;
  absl::flat_hash_map<const Function*, std::vector<Function*>> callees_;
};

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
  Inliner(const Module& module, const CallGraph& calls, const InlineCallsOptions& options)
      : calls_(calls), options_(options), fresh_(module) {
    for (const Function& function : module.functions) {
      if (calls.Reachable(function).contains(&function)) recursive_.insert(&function);
    }
  }

  bool changed() const { return changed_; }

  // Measures first, since functions that each call the next twice double in size at every level.
  absl::Status Run(Function& function) {
    extents_.clear();
    const Extent extent = Measure(function.body, 0);
    if (extent.depth > kMaxNesting) {
      return Invalid("in @", function.name, ": calls and blocks may nest only ", kMaxNesting,
                     " deep");
    }
    if ((nodes_ += extent.nodes) > kMaxNodes) {
      return Invalid("in @", function.name, ": with its calls inlined, the model has more than ",
                     kMaxNodes, " nodes");
    }
    Run(function.body, {});
    return absl::OkStatus();
  }

 private:
  struct Extent {
    double nodes = 0;
    int depth = 0;
  };

  // What `block` comes to once it is inlined. Past the limit, it is only known to be too deep.
  Extent Measure(const Block& block, int level) {
    if (level > kMaxNesting) return {.depth = level};
    if (const auto it = extents_.find(&block); it != extents_.end()) return it->second;
    Extent extent = {.nodes = static_cast<double>(block.nodes.size())};
    const auto add = [&](const Block& inner) {
      const Extent part = Measure(inner, level + 1);
      extent = {extent.nodes + part.nodes, std::max(extent.depth, part.depth + 1)};
    };
    for (const Node& node : block.nodes) {
      std::ranges::for_each(node.blocks, add);
      if (MayInline(node)) add(calls_.CalleeOf(node).body);
    }
    return extents_[&block] = extent;
  }

  bool MayInline(const Node& node) const {
    if (node.op != &ops::kCall) return false;
    const Function& callee = calls_.CalleeOf(node);
    return !recursive_.contains(&callee) && (options_.placed_calls || !IsPlaced(node, callee));
  }

  // `visible` has the symbols that are defined around the block.
  void Run(Block& block, absl::flat_hash_set<Expr> visible) {
    const auto define = [&](const std::vector<std::unique_ptr<Value>>& values) {
      for (const auto& value : values)
        visible.insert(value->type.shape.begin(), value->type.shape.end());
    };
    define(block.params);
    for (auto it = block.nodes.begin(); it != block.nodes.end();) {
      Update(it->operands);
      if (MayInline(*it) && Inline(block, it, visible)) {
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

  void Update(Values& values) const {
    for (Value*& value : values) {
      while (replaced_.contains(value)) value = replaced_.at(value);
    }
  }

  // Puts the callee's nodes after `call`. A call may always stay, so a failure is no error.
  bool Inline(Block& block, std::list<Node>::iterator call,
              const absl::flat_hash_set<Expr>& visible) {
    Block copy;
    Builder builder(copy);
    builder.set_sources(call->sources);
    const absl::StatusOr<Values> results = Expand(*call, calls_.CalleeOf(*call), visible, builder);
    if (!results.ok()) return false;
    for (int i = 0; Value* result : *results) replaced_[call->result(i++)] = result;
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

  const CallGraph& calls_;
  const InlineCallsOptions& options_;
  FreshSymbols fresh_;
  Functions recursive_;
  absl::flat_hash_map<const Block*, Extent> extents_;
  absl::flat_hash_map<const Value*, Value*> replaced_;
  std::list<Node> removed_;  // Kept so that no new value takes a replaced one's address.
  double nodes_ = 0;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> InlineCalls(Module& module, const InlineCallsOptions& options) {
  if (module.functions.size() < 2) return false;
  const CallGraph calls(module);
  const Functions called = calls.Reachable(module.functions.front());
  std::vector<Function*> needed;
  absl::flat_hash_set<std::string> names;
  const auto need = [&](Function* function) {
    if (names.insert(function->name).second) needed.push_back(function);
  };
  for (Function& function : module.functions) {
    if (needed.empty() || !called.contains(&function)) need(&function);
  }
  Inliner inliner(module, calls, options);
  for (size_t i = 0; i < needed.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    ABSL_RETURN_IF_ERROR(inliner.Run(*needed[i]));
    std::ranges::for_each(calls.CalleesOf(*needed[i]), need);
  }
  std::erase_if(module.functions, [&](const Function& f) { return !names.contains(f.name); });
  return inliner.changed();
}

}  // namespace heddle::ir
