#include "ir/devices/annotations.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "ir/ops.h"

namespace heddle::ir {
namespace {

// Emits a node that passes its operands on, and so takes the first one's sources.
absl::StatusOr<Node*> EmitWrapper(Builder& builder, const OpDef& op, std::vector<Value*> operands,
                                  Attrs attrs) {
  ABSL_ASSIGN_OR_RETURN(Node * node, builder.EmitNode(op, std::move(operands), std::move(attrs)));
  if (const Node* wrapped = node->operands[0]->node) node->sources = wrapped->sources;
  return node;
}

Annotation SidesOf(const VirtualDevice& device, AnnotationForm form) {
  using enum AnnotationForm;
  Annotation sides;
  if (form == kBodyOnly || form == kFixed) sides.body_device = device;
  if (form == kResultOnly || form == kFixed) sides.result_device = device;
  return sides;
}

absl::StatusOr<Node*> EmitAnnotation(Builder& builder, std::vector<Value*> fields,
                                     const Annotation& sides) {
  return EmitWrapper(builder, ops::kOnDevice, std::move(fields),
                     {{"body", sides.body_device}, {"result", sides.result_device}});
}

absl::Status CheckAgree(const VirtualDevice& outer, const VirtualDevice& inner) {
  if (outer.unconstrained() || inner.unconstrained() || outer == inner) return absl::OkStatus();
  return Invalid("an annotation for ", ToString(outer), " contradicts the one inside it, for ",
                 ToString(inner));
}

// The operand that an annotation passes on as `result`.
Value* BodyOf(const Value* result) {
  const Node& node = *result->node;
  const auto field = std::ranges::find(node.results, result, &std::unique_ptr<Value>::get);
  return node.operands[field - node.results.begin()];
}

absl::Status CheckIndex(const Function& function, std::string_view what, int index, size_t count) {
  if (index >= 0 && std::cmp_less(index, count)) return absl::OkStatus();
  return Invalid("@", function.name, " has no ", what, " ", index, ", since it has ", count);
}

absl::Status CheckCounts(const Function& function, size_t params, size_t results) {
  if (params == function.body.params.size() && results == function.outputs.size()) {
    return absl::OkStatus();
  }
  return Invalid("@", function.name, " needs devices for ", function.body.params.size(),
                 " parameters and ", function.outputs.size(), " results, not ", params, " and ",
                 results);
}

}  // namespace

Result OnDevice(Builder& builder, Value* body, const VirtualDevice& device, AnnotationForm form) {
  ABSL_ASSIGN_OR_RETURN(const Node* node, OnDevice(builder, std::vector{body}, device, form));
  return node->result();
}

absl::StatusOr<Node*> OnDevice(Builder& builder, std::vector<Value*> fields,
                               const VirtualDevice& device, AnnotationForm form) {
  if (form != AnnotationForm::kFree && device.unconstrained()) {
    return Invalid("an annotation must name a device, unless it is free");
  }
  return EmitAnnotation(builder, std::move(fields), SidesOf(device, form));
}

Result MaybeOnDevice(Builder& builder, Value* body, const VirtualDevice& device,
                     AnnotationForm form) {
  if (device.unconstrained() || (form != AnnotationForm::kFree && body->device == device)) {
    return body;
  }
  Annotation merged = SidesOf(device, form);
  while (const std::optional<Annotation> inner = ReadAnnotation(body)) {
    ABSL_RETURN_IF_ERROR(CheckAgree(merged.result_device, inner->body_device));
    ABSL_RETURN_IF_ERROR(CheckAgree(merged.body_device, inner->result_device));
    merged.body_device = inner->body_device;
    body = inner->body;
  }
  return Rewrap(builder, merged, body);
}

AnnotationForm Annotation::form() const {
  using enum AnnotationForm;
  if (body_device.unconstrained()) return result_device.unconstrained() ? kFree : kResultOnly;
  return result_device.unconstrained() ? kBodyOnly : kFixed;
}

std::optional<Annotation> ReadAnnotation(const Value* value) {
  const Node* node = DefinedBy(value, ops::kOnDevice);
  if (!node) return std::nullopt;
  return Annotation{BodyOf(value), node->attrs.Get<VirtualDevice>("body"),
                    node->attrs.Get<VirtualDevice>("result")};
}

Value* StripAnnotations(Value* value) {
  while (DefinedBy(value, ops::kOnDevice)) value = BodyOf(value);
  return value;
}

Node* DefinedThroughAnnotations(Value* value, const OpDef& op) {
  return DefinedBy(StripAnnotations(value), op);
}

Result Rewrap(Builder& builder, const Annotation& annotation, Value* body) {
  ABSL_ASSIGN_OR_RETURN(const Node* node, EmitAnnotation(builder, {body}, annotation));
  return node->result();
}

Result DeviceCopy(Builder& builder, Value* operand, const VirtualDevice& from,
                  const VirtualDevice& to) {
  ABSL_ASSIGN_OR_RETURN(const Node* node, EmitWrapper(builder, ops::kDeviceCopy, {operand},
                                                      {{"from", from}, {"to", to}}));
  return node->result();
}

Result MaybeDeviceCopy(Builder& builder, Value* operand, const VirtualDevice& from,
                       const VirtualDevice& to) {
  if (from == to) return operand;
  return DeviceCopy(builder, operand, from, to);
}

bool Copy::moves_data() const {
  return from.type != to.type || from.ordinal != to.ordinal || from.scope != to.scope;
}

absl::StatusOr<std::optional<Copy>> ReadCopy(const Value* value) {
  std::optional<Copy> copy;
  for (; const Node* node = DefinedBy(value, ops::kDeviceCopy); value = node->operands[0]) {
    const auto& to = node->attrs.Get<VirtualDevice>("to");
    if (!copy) {
      copy = Copy{.to = to};
    } else if (!Join(to, copy->from)) {
      return Invalid("a copy from ", ToString(copy->from), " reads a copy to ", ToString(to));
    }
    copy->operand = node->operands[0];
    copy->from = node->attrs.Get<VirtualDevice>("from");
  }
  return copy;
}

absl::StatusOr<VirtualDevice> ParamDevice(const Function& function, int index) {
  ABSL_RETURN_IF_ERROR(CheckIndex(function, "parameter", index, function.body.params.size()));
  return function.body.params[index]->device;
}

absl::StatusOr<VirtualDevice> ResultDevice(const Function& function, int index) {
  ABSL_RETURN_IF_ERROR(CheckIndex(function, "result", index, function.outputs.size()));
  return function.outputs[index].device;
}

absl::Status RecordDevices(Function& function, std::span<const VirtualDevice> params,
                           std::span<const VirtualDevice> results) {
  ABSL_RETURN_IF_ERROR(CheckCounts(function, params.size(), results.size()));
  for (size_t i = 0; i < params.size(); ++i) function.body.params[i]->device = params[i];
  for (size_t i = 0; i < results.size(); ++i) function.outputs[i].device = results[i];
  return absl::OkStatus();
}

absl::Status MaybeRecordDevices(Function& function, std::span<const VirtualDevice> params,
                                std::span<const VirtualDevice> results) {
  if (std::ranges::all_of(params, &VirtualDevice::unconstrained) &&
      std::ranges::all_of(results, &VirtualDevice::unconstrained)) {
    return CheckCounts(function, params.size(), results.size());
  }
  return RecordDevices(function, params, results);
}

}  // namespace heddle::ir
