#include "runtime/exec/value_ports.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/exec/inputs.h"

namespace heddle::runtime {
namespace {

template <typename... Parts>
absl::Status Invalid(const ValuePorts& ports, const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("\"", ports.name(), "\" ", parts...));
}

// What stands for an absent tensor: zeros, in the smallest shape that the port takes.
absl::StatusOr<Tensor> Placeholder(const Port& port, const Program& program) {
  std::vector<int64_t> shape;
  for (const NamedSize& dim : port.shape) shape.push_back(FixedSize(program, dim).value_or(0));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(port.dtype, std::move(shape)));
  std::fill_n(tensor.data(), tensor.bytes(), std::byte{0});
  return tensor;
}

// Appends the elements and the shapes of a sequence to `packed`.
absl::Status Pack(std::span<const Tensor> tensors, const ValuePorts& input, const Program& program,
                  std::vector<Tensor>& packed) {
  const DType dtype = input.contents().dtype;
  const std::optional<int64_t> rank = FixedSize(program, input.ports.back().shape[1]);
  int64_t width = rank.value_or(0);
  int64_t count = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype() != dtype || (rank && *rank != std::ssize(tensor.shape()))) {
      return Invalid(input, "must hold tensors of ", Name(dtype),
                     rank ? absl::StrCat(" and of rank ", *rank) : "", ", but holds ",
                     tensor.TypeName());
    }
    width = std::max(width, std::ssize(tensor.shape()));
    count += tensor.size();
  }
  ABSL_ASSIGN_OR_RETURN(Tensor elements, Tensor::Allocate(dtype, {count}));
  std::byte* next = elements.data();
  std::vector<int64_t> dims;
  for (const Tensor& tensor : tensors) {
    next = std::copy_n(tensor.data(), tensor.bytes(), next);
    dims.insert(dims.end(), tensor.shape().begin(), tensor.shape().end());
    dims.insert(dims.end(), width - tensor.shape().size(), kNoDimension);
  }
  packed.push_back(std::move(elements));
  packed.push_back(Tensor::FromInts(DType::kI64, {std::ssize(tensors), width}, dims));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Unpack(const Tensor& elements, const Tensor& shapes,
                                           const ValuePorts& output) {
  const int64_t width = shapes.shape()[1];
  std::vector<Tensor> tensors;
  int64_t offset = 0;
  for (int64_t row = 0; row < shapes.shape()[0]; ++row) {
    std::vector<int64_t> shape;
    for (int64_t i = row * width; i < (row + 1) * width && shapes.IntAt(i) != kNoDimension; ++i) {
      shape.push_back(shapes.IntAt(i));
    }
    const absl::StatusOr<int64_t> bytes = CheckedByteSize(elements.dtype(), shape);
    if (!bytes.ok() || *bytes > elements.bytes() - offset) {
      return Invalid(output, "has shapes that do not fit its elements");
    }
    tensors.emplace_back(elements.dtype(), std::move(shape),
                         Storage(elements.storage(), elements.data() + offset));
    offset += *bytes;
  }
  return tensors;
}

}  // namespace

absl::StatusOr<std::vector<ValuePorts>> GroupPorts(std::span<const Port> ports) {
  size_t next = 0;
  const auto take = [&](Role role, std::optional<DType> dtype = {}, size_t rank = 0) {
    const bool fits = next < ports.size() && ports[next].role == role &&
                      (!dtype || (ports[next].dtype == dtype && ports[next].shape.size() == rank));
    next += fits ? 1 : 0;
    return fits;
  };
  std::vector<ValuePorts> groups;
  while (next < ports.size()) {
    ValuePorts& group = groups.emplace_back(ValuePorts{.first = next});
    ValueKind& kind = group.kind;
    kind.map = take(Role::kKeys);
    kind.optional = !kind.map && take(Role::kPresence, DType::kBool, 0);
    kind.sequence = !kind.map && take(Role::kElements);
    if (!(kind.map        ? take(Role::kValues)
          : kind.sequence ? take(Role::kShapes, DType::kI64, 2)
                          : take(Role::kTensor) || take(Role::kHead))) {
      return absl::InvalidArgumentError(
          absl::StrCat("the ports from \"", ports[group.first].name, "\" on make up no value"));
    }
    group.ports = ports.subspan(group.first, next - group.first);
    if (kind.map) kind.sequence = group.contents().shape.size() == 2;
    if (kind.sequence && BitWidth(group.contents().dtype) < 8) {
      return Invalid(group, "is a sequence, so its elements must be of whole bytes");
    }
  }
  return groups;
}

absl::StatusOr<std::vector<Tensor>> ToTensors(const HostValue& value, const ValuePorts& input,
                                              const Program& program, StringTable& strings) {
  if (!value.present && !input.kind.optional) return Invalid(input, "is not optional");
  if (value.present && value.kind.map != input.kind.map) {
    return Invalid(input, input.kind.map ? "must be a map" : "must not be a map");
  }
  if (value.present && value.kind.sequence != input.kind.sequence) {
    return Invalid(input, "must be a ", input.kind.sequence ? "sequence" : "tensor");
  }
  std::vector<Tensor> given;
  for (const Tensor& tensor : value.tensors) {
    ABSL_ASSIGN_OR_RETURN(given.emplace_back(), strings.Import(tensor, value.strings));
  }
  if (input.kind.map) return given;
  std::vector<Tensor> tensors;
  if (input.kind.optional) {
    tensors.push_back(Tensor::FromInts(DType::kBool, {}, std::vector<int64_t>{value.present}));
  }
  if (input.kind.sequence) {
    ABSL_RETURN_IF_ERROR(Pack(given, input, program, tensors));
  } else if (value.present) {
    tensors.push_back(given.front());
  } else {
    ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), Placeholder(input.contents(), program));
  }
  return tensors;
}

absl::StatusOr<HostValue> FromTensors(std::span<const Tensor> outputs, const ValuePorts& output,
                                      const StringTable& strings) {
  const std::span<const Tensor> own = outputs.subspan(output.first, output.ports.size());
  HostValue value = {.kind = output.kind, .present = !output.kind.optional || own[0].IntAt(0) != 0};
  if (!value.present) return value;
  if (output.kind.map) {
    value.tensors.assign(own.begin(), own.end());
  } else if (output.kind.sequence) {
    ABSL_ASSIGN_OR_RETURN(value.tensors, Unpack(own[own.size() - 2], own.back(), output));
  } else {
    value.tensors = {own.back()};
  }
  for (Tensor& tensor : value.tensors) {
    ABSL_ASSIGN_OR_RETURN(tensor, value.strings.Import(tensor, strings));
  }
  return value;
}

}  // namespace heddle::runtime
