#include "ir/transforms/clone.h"

#include <memory>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::ir {
namespace {

class Cloner {
 public:
  explicit Cloner(const ExprMap& symbols) : symbols_(symbols) {}

  absl::StatusOr<std::vector<Value*>> Clone(const Block& block, std::span<Value* const> arguments,
                                            Builder& builder) {
    for (size_t i = 0; i < arguments.size(); ++i) copies_[block.params[i].get()] = arguments[i];
    const std::vector<std::string> sources = builder.sources();
    for (const Node& node : block.nodes) {
      builder.set_sources(node.sources.empty() ? sources : node.sources);
      std::vector<Block> blocks;
      for (const Block& inner : node.blocks) {
        ABSL_ASSIGN_OR_RETURN(blocks.emplace_back(), CloneNested(inner, builder.sources()));
      }
      Attrs attrs = node.attrs;
      for (auto& [name, attr] : attrs) std::visit([&](auto& value) { Update(value); }, attr);
      ABSL_ASSIGN_OR_RETURN(
          const Node* copy,
          builder.EmitNode(*node.op, Copies(node.operands), std::move(attrs), std::move(blocks)));
      for (int i = 0; const Value* result : node.Results())
        (copies_[result] = copy->result(i++))->device = result->device;
    }
    builder.set_sources(sources);
    return Copies(block.results);
  }

 private:
  absl::StatusOr<Block> CloneNested(const Block& block, std::vector<std::string> sources) {
    Block copy;
    std::vector<Value*> params;
    for (const auto& param : block.params) {
      params.push_back(copy.AddParam(param->type));
      params.back()->device = param->device;
      Update(params.back()->type);
    }
    Builder builder(copy);
    builder.set_sources(std::move(sources));
    ABSL_ASSIGN_OR_RETURN(copy.results, Clone(block, params, builder));
    return copy;
  }

  std::vector<Value*> Copies(std::vector<Value*> values) const {
    for (Value*& value : values) {
      if (const auto it = copies_.find(value); it != copies_.end()) value = it->second;
    }
    return values;
  }

  // These replace the symbols in anything that an attribute may hold.
  void Update(auto&) const {}
  void Update(Expr& size) const {
    if (!symbols_.empty()) size = Simplify(Substitute(size, symbols_));
  }
  void Update(Type& type) const { Update(type.shape); }
  template <typename T>
  void Update(std::vector<T>& list) const {
    for (T& item : list) Update(item);
  }
  void Update(TeProgram& shared) const {
    if (symbols_.empty()) return;
    te::Program program = *shared;
    te::TensorMap tensors;
    for (te::Tensor& input : program.inputs) {
      Shape shape = input.shape();
      Update(shape);
      te::Tensor& copy = tensors[input];
      input = copy = te::Placeholder(input.name(), input.dtype(), shape);
    }
    const auto update = [&](const te::Tensor&, const te::Tensor& tensor) {
      std::vector<Axis> axes = tensor.axes();
      for (Axis& axis : axes) Update(axis.extent);
      return te::BuildTensor(tensor.label(), axes, Substitute(tensor.body(), symbols_)).value();
    };
    program.outputs = te::Rebuild(program.outputs, std::move(tensors), update);
    for (te::Requirement& requirement : program.requirements) Update(requirement.condition);
    shared = std::make_shared<const te::Program>(std::move(program));
  }

  const ExprMap& symbols_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

}  // namespace

absl::StatusOr<std::vector<Value*>> CloneBlock(const Block& block,
                                               std::span<Value* const> arguments, Builder& builder,
                                               const ExprMap& symbols) {
  return Cloner(symbols).Clone(block, arguments, builder);
}

std::vector<Expr> SymbolsOf(const Block& block) {
  std::vector<Expr> symbols;
  absl::flat_hash_set<Expr> seen;
  const auto add = [&](const Exprs& sizes) {
    for (const Expr& size : sizes) {
      if (size.is(ExprKind::kSymbol) && seen.insert(size).second) symbols.push_back(size);
    }
  };
  const auto add_shapes = [&](const std::vector<std::unique_ptr<Value>>& values) {
    for (const auto& value : values) add(value->type.shape);
  };
  add_shapes(block.params);
  Walk(block, [&](const Node& node) {
    add_shapes(node.results);
    for (const Block& inner : node.blocks) add_shapes(inner.params);
    if (!node.op->define && node.attrs.contains("symbols")) add(node.attrs.Get<Exprs>("symbols"));
  });
  return symbols;
}

FreshSymbols::FreshSymbols(const Module& module) {
  for (const Function& function : module.functions) {
    for (const Expr& symbol : SymbolsOf(function.body)) names_.insert(symbol.text());
  }
}

Expr FreshSymbols::Like(const Expr& model) {
  std::string name = model.text();
  while (!names_.insert(name).second) name = absl::StrCat(model.text(), "_", ++serial_);
  return IsSignedSymbol(model) ? SignedSymbol(name) : Symbol(name);
}

}  // namespace heddle::ir
