#include "frontends/onnx/plugin_op.h"

#include <algorithm>
#include <utility>

#include "frontends/onnx/element_type.h"

namespace heddle::frontend::onnx_import {
namespace {

absl::StatusOr<ir::Attr> Convert(const Attribute& value, ir::AttrKind kind) {
  using enum ir::AttrKind;
  if (const auto* number = std::get_if<int64_t>(&value)) {
    if (kind == kInt) return ir::Attr(*number);
    if (kind == kFloat) return ir::Attr(static_cast<double>(*number));
    if (kind == kDType) return ElementType(*number);
  } else if (const auto* real = std::get_if<double>(&value)) {
    if (kind == kFloat) return ir::Attr(*real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    if (kind == kString) return ir::Attr(*text);
  } else if (const auto* list = std::get_if<Ints>(&value)) {
    if (kind == kInts) return ir::Attr(*list);
    if (kind == kExprs) return ir::Attr(Exprs(list->begin(), list->end()));
  } else if (const auto* reals = std::get_if<Floats>(&value)) {
    if (kind == kTensor) {
      return ir::Attr(Tensor::FromFloats(DType::kF32, {std::ssize(*reals)}, *reals));
    }
  } else if (const auto* tensor = std::get_if<absl::StatusOr<Tensor>>(&value)) {
    if (kind == kTensor) return *tensor;
  }
  return Invalid("it is not of the kind that the op declares");
}

}  // namespace

const ir::OpDef* FindPluginOp(const Node& node, const ir::OpRegistry* registry) {
  if (registry == nullptr || node.schema || node.op == node.unqualified_op) return nullptr;
  const ir::OpDef* op = registry->Find(node.unqualified_op);
  // That a stranger's op has the name of a core op says nothing of what it means.
  return std::ranges::count(ops::CoreOps(), op) == 0 ? op : nullptr;
}

Outputs EmitPluginOp(const ir::OpDef& op, const Node& node, const Terms& inputs, Emitter& emitter) {
  ir::Attrs attrs;
  for (const auto& [name, value] : node.attributes) {
    const auto declared = std::ranges::find(op.attrs, name, &ir::AttrDef::name);
    if (declared == op.attrs.end()) return Invalid("the op has no attribute \"", name, "\"");
    absl::StatusOr<ir::Attr> attr = Convert(value, declared->kind);
    if (!attr.ok()) return Within(absl::StrCat("attribute \"", name, "\""), attr.status());
    attrs.emplace(name, *std::move(attr));
  }
  return emitter.EmitWithBlocks(op, inputs, std::move(attrs), {});
}

}  // namespace heddle::frontend::onnx_import
