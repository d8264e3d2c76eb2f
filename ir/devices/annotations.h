// Builds and reads what a graph says about devices: `on_device` annotations, `device_copy` nodes
// and the devices that a function records. docs/placement.md says what the planner makes of them.
//
// An annotation or a copy has the sources of the node whose result it wraps. Around a parameter it
// has the builder's.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/device.h"
#include "ir/graph.h"

namespace heddle::ir {

// Which sides of an annotation are on its device. The planner may copy from body to result.
enum class AnnotationForm : uint8_t { kBodyOnly, kResultOnly, kFixed, kFree };

// Wraps `body` in an annotation. The free form ignores `device`, and the others reject one that is
// unconstrained.
Result OnDevice(Builder& builder, Value* body, const VirtualDevice& device,
                AnnotationForm form = AnnotationForm::kBodyOnly);
// The same for a tuple. The node has a result for each field.
absl::StatusOr<Node*> OnDevice(Builder& builder, std::vector<Value*> fields,
                               const VirtualDevice& device,
                               AnnotationForm form = AnnotationForm::kBodyOnly);

// Like OnDevice, but returns `body` if `device` is unconstrained or is what `body` records already.
//
// If `body` is an annotation, the two merge into one that has this one's result constraint and that
// one's body constraint. It is an error if both of those exist and differ, and likewise for the two
// constraints that meet in the middle.
Result MaybeOnDevice(Builder& builder, Value* body, const VirtualDevice& device,
                     AnnotationForm form = AnnotationForm::kBodyOnly);

// One field of an `on_device` node. A side that may be anywhere has an unconstrained device.
struct Annotation {
  Value* body = nullptr;
  VirtualDevice body_device;
  VirtualDevice result_device;

  AnnotationForm form() const;
};

// Absent unless `value` is the result of an annotation.
std::optional<Annotation> ReadAnnotation(const Value* value);
// The value inside any annotations around it.
Value* StripAnnotations(Value* value);
// Like DefinedBy, but looks through annotations.
Node* DefinedThroughAnnotations(Value* value, const OpDef& op);
// Wraps `body` as `annotation` wraps its own.
Result Rewrap(Builder& builder, const Annotation& annotation, Value* body);

// Copies `operand`. Neither device may be unconstrained.
Result DeviceCopy(Builder& builder, Value* operand, const VirtualDevice& from,
                  const VirtualDevice& to);
// Like DeviceCopy, but returns `operand` if the devices are equal.
Result MaybeDeviceCopy(Builder& builder, Value* operand, const VirtualDevice& from,
                       const VirtualDevice& to);

struct Copy {
  Value* operand = nullptr;
  VirtualDevice from;
  VirtualDevice to;

  // Devices that differ only in their targets share their memory.
  bool moves_data() const;
};

// Absent unless `value` is the result of a copy. Directly nested copies read as one, from the
// innermost source to the outermost destination. Fails if the devices between two do not join.
absl::StatusOr<std::optional<Copy>> ReadCopy(const Value* value);

// What `function` records, which is unconstrained if it records nothing. Fails on a bad index.
absl::StatusOr<VirtualDevice> ParamDevice(const Function& function, int index);
absl::StatusOr<VirtualDevice> ResultDevice(const Function& function, int index = 0);

// Records a device for each parameter and each result. Fails if a count is wrong.
absl::Status RecordDevices(Function& function, std::span<const VirtualDevice> params,
                           std::span<const VirtualDevice> results);
// Like RecordDevices, but leaves `function` untouched if all of the devices are unconstrained.
absl::Status MaybeRecordDevices(Function& function, std::span<const VirtualDevice> params,
                                std::span<const VirtualDevice> results);

}  // namespace heddle::ir
