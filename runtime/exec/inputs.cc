#include "runtime/exec/inputs.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/format/sizes.h"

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

absl::Status CheckCount(std::span<const Port> ports, std::span<const Tensor> inputs) {
  if (inputs.size() == ports.size()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("wrong number of inputs: needed %d, but got %d. %s", ports.size(),
                      inputs.size(), ListInputs(ports)));
}

absl::Status WrongDimension(const Port& port, const Tensor& tensor, size_t axis, int64_t wanted) {
  return Mismatch(port, tensor,
                  absl::StrFormat("dimension %d of the shape is %d instead of %d.", axis,
                                  tensor.shape()[axis], wanted));
}

absl::Status CheckTypeAndRank(const Port& port, const Tensor& tensor, bool any_rank = false) {
  if (tensor.dtype() != port.dtype) {
    return Mismatch(
        port, tensor,
        absl::StrCat("the element type differs. Convert it to ", Name(port.dtype), "."));
  }
  if (!any_rank && tensor.shape().size() != port.shape.size()) {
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

std::optional<int64_t> FixedSize(const Program& program, const NamedSize& dimension) {
  const Size& size = program.sizes[dimension.size];
  return size.kind == Size::Kind::kConstant ? std::optional(size.value) : std::nullopt;
}

bool IsUnranked(const Program& program, const Port& input) {
  return std::ranges::count(program.speculation.unranked, input.name) > 0;
}

absl::Status CheckDeclaredTypes(const Program& program, std::span<const Tensor> inputs) {
  ABSL_RETURN_IF_ERROR(CheckCount(program.inputs, inputs));
  for (size_t i = 0; const Port& port : program.inputs) {
    const Tensor& input = inputs[i++];
    if (port.role == Role::kHead) continue;  // It has the shape of an output, which may vary.
    const bool any_rank = IsUnranked(program, port);
    ABSL_RETURN_IF_ERROR(CheckTypeAndRank(port, input, any_rank));
    for (size_t axis = 0; !any_rank && axis < port.shape.size(); ++axis) {
      const std::optional<int64_t> fixed = FixedSize(program, port.shape[axis]);
      if (fixed && fixed != input.shape()[axis]) return WrongDimension(port, input, axis, *fixed);
    }
  }
  return absl::OkStatus();
}

bool FitsSpeculation(const Program& program, std::span<const Tensor> inputs) {
  std::vector<int64_t> values(program.speculation.trusts_names ? program.sizes.size() : 0, -1);
  for (size_t i = 0; const Port& port : program.inputs) {
    const std::vector<int64_t>& shape = inputs[i++].shape();
    if (port.role != Role::kTensor) continue;
    if (shape.size() != port.shape.size()) return false;
    for (size_t axis = 0; !values.empty() && axis < shape.size(); ++axis) {
      const int64_t earlier = std::exchange(values[port.shape[axis].size], shape[axis]);
      if (earlier >= 0 && earlier != shape[axis] && !FixedSize(program, port.shape[axis]))
        return false;
    }
  }
  return true;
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
  ABSL_RETURN_IF_ERROR(CheckCount(ports, inputs));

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
      return WrongDimension(ports[i], inputs[i], axis, values[id]);
    }
  }
  for (size_t i = 0; i < states.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckState(program.states[i].input, states[i], values));
  }
  return values;
}

}  // namespace heddle::runtime
