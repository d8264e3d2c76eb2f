// Converts callers' values to and from the tensors of a program's ports (base/role.h).

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/strings.h"
#include "base/value.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// The neighbouring ports through which one value passes.
struct ValuePorts {
  ValueKind kind;
  size_t first = 0;  // The position of the first among the program's inputs or outputs.
  std::span<const Port> ports;

  // The port of the tensor, the elements or a map's values, which has the value's name and type.
  const Port& contents() const { return ports[kind.optional || kind.map ? 1 : 0]; }
  const std::string& name() const { return contents().name; }
};

// Groups a program's inputs or outputs. Fails if their roles are out of order.
absl::StatusOr<std::vector<ValuePorts>> GroupPorts(std::span<const Port> ports);

// Returns a tensor for each of the ports of `input`, and adds the value's texts to `strings`. A
// plain value will do for an optional.
absl::StatusOr<std::vector<Tensor>> ToTensors(const HostValue& value, const ValuePorts& input,
                                              const Program& program, StringTable& strings);

// Picks one value out of all of a run's `outputs`. It shares their elements.
absl::StatusOr<HostValue> FromTensors(std::span<const Tensor> outputs, const ValuePorts& output,
                                      const StringTable& strings);

}  // namespace heddle::runtime
