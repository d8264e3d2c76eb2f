#include "runtime/inputs.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/sizes.h"

namespace heddle::runtime {
namespace {

std::string ListInputs(std::span<const Port> ports) {
  if (ports.empty()) return "The model has no inputs.";
  const auto describe = [](std::string* out, const Port& port) {
    absl::StrAppend(out, "\"", port.name, "\" (", TypeName(port), ")");
  };
  return absl::StrCat(ports.size() == 1 ? "The model's input is " : "The model's inputs are ",
                      absl::StrJoin(ports, ", ", describe), ".");
}

absl::Status Mismatch(const Port& port, const Tensor& tensor, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrFormat("input \"%s\" must be %s, but is %s: %s",
                                                    port.name, TypeName(port), tensor.TypeName(),
                                                    cause));
}

absl::Status CheckTypeAndRank(const Port& port, const Tensor& tensor) {
  if (tensor.dtype() != port.dtype) {
    return Mismatch(
        port, tensor,
        absl::StrCat("the element type differs. Convert it to ", Name(port.dtype), "."));
  }
  if (tensor.shape().size() != port.shape.size()) {
    return Mismatch(port, tensor,
                    absl::StrFormat("the shape has rank %d instead of %d.", tensor.shape().size(),
                                    port.shape.size()));
  }
  return absl::OkStatus();
}

absl::Status CheckState(const Port& port, const Tensor& state, std::span<const int64_t> values) {
  for (size_t axis = 0; const auto& [name, id] : port.shape) {
    const int64_t held = state.shape()[axis++];
    if (held == values[id]) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is ", values[id], ", but is ", held, " in the state \"", port.name,
                     "\" that earlier runs left. Reset the state to start again."));
  }
  return absl::OkStatus();
}

}  // namespace

std::string TypeName(const Port& port) {
  const auto name = [](std::string* out, const NamedSize& size) { out->append(size.name); };
  return absl::StrCat(Name(port.dtype), "[", absl::StrJoin(port.shape, ",", name), "]");
}

absl::StatusOr<std::vector<Tensor>> OrderInputs(std::span<const Port> ports,
                                                std::span<const NamedTensor> inputs) {
  std::vector<Tensor> ordered(ports.size());
  std::vector<bool> given(ports.size());
  for (const NamedTensor& input : inputs) {
    const size_t i = std::ranges::find(ports, input.name, &Port::name) - ports.begin();
    if (i == ports.size()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("there is no input \"%s\". %s", input.name, ListInputs(ports)));
    }
    if (given[i]) {
      return absl::InvalidArgumentError(
          absl::StrFormat("input \"%s\" is given twice.", input.name));
    }
    given[i] = true;
    ordered[i] = input.tensor;
  }

  std::vector<std::string_view> missing;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!given[i]) missing.push_back(ports[i].name);
  }
  if (missing.empty()) return ordered;
  return absl::InvalidArgumentError(
      absl::StrFormat("missing %s \"%s\". %s", missing.size() == 1 ? "input" : "inputs",
                      absl::StrJoin(missing, "\", \""), ListInputs(ports)));
}

absl::StatusOr<std::vector<int64_t>> SizesForInputs(const Program& program,
                                                    std::span<const Tensor> inputs,
                                                    std::span<const Tensor> states) {
  const std::span<const Port> ports = program.inputs;
  if (inputs.size() != ports.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("wrong number of inputs: needed %d, but got %d. %s", ports.size(),
                        inputs.size(), ListInputs(ports)));
  }

  std::vector<int64_t> values(program.sizes.size());
  std::vector<std::optional<size_t>> set_by(program.sizes.size());  // The input, for a variable.
  for (size_t i = 0; i < ports.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckTypeAndRank(ports[i], inputs[i]));
    for (size_t axis = 0; axis < ports[i].shape.size(); ++axis) {
      const SizeId id = ports[i].shape[axis].size;
      if (program.sizes[id].kind != Size::Kind::kVariable || set_by[id]) continue;
      values[id] = inputs[i].shape()[axis];
      set_by[id] = i;
    }
  }
  for (size_t i = 0; i < states.size(); ++i) {
    for (size_t axis = 0; const NamedSize& dimension : program.states[i].input.shape) {
      const int64_t held = states[i].shape()[axis++];
      if (!set_by[dimension.size]) values[dimension.size] = held;
    }
  }
  EvaluateSizes(program.sizes, values);

  // Only now are all dimensions known: "2*n" may come before the input that sets n.
  for (size_t i = 0; i < ports.size(); ++i) {
    for (size_t axis = 0; axis < ports[i].shape.size(); ++axis) {
      const auto& [name, id] = ports[i].shape[axis];
      const int64_t actual = inputs[i].shape()[axis];
      if (actual == values[id]) continue;
      if (const std::optional<size_t> other = set_by[id]) {
        return Mismatch(
            ports[i], inputs[i],
            absl::StrFormat("%s is %d here, but %d in input \"%s\", which is %s.", name, actual,
                            values[id], ports[*other].name, inputs[*other].TypeName()));
      }
      return Mismatch(ports[i], inputs[i],
                      absl::StrFormat("dimension %d of the shape is %d instead of %d.", axis,
                                      actual, values[id]));
    }
  }
  for (size_t i = 0; i < states.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckState(program.states[i].input, states[i], values));
  }
  return values;
}

}  // namespace heddle::runtime
