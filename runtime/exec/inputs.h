// Matches a caller's tensors with a program's inputs.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// As "f32[batch,3,224,224]".
std::string TypeName(const Port& port);

std::optional<int64_t> FixedSize(const Program& program, const NamedSize& dimension);

// Whether the model lets this input have any rank.
bool IsUnranked(const Program& program, const Port& input);

// Checks `inputs` against what every variant of the model demands: their number, element types,
// declared ranks and fixed dimensions.
absl::Status CheckDeclaredTypes(const Program& program, std::span<const Tensor> inputs);

// Whether inputs that pass that check also are what this variant takes for granted.
bool FitsSpeculation(const Program& program, std::span<const Tensor> inputs);

// Returns the tensors in the order of `ports`. Fails if a name is unknown, repeated or missing.
absl::StatusOr<std::vector<Tensor>> OrderInputs(std::span<const Port> ports,
                                                std::span<const NamedTensor> inputs);

// Checks `inputs` against the program's, and evaluates all of Program::sizes for their shapes.
// `states` has the shape of each of Program::states, or is empty if they are yet to start.
absl::StatusOr<std::vector<int64_t>> SizesForInputs(const Program& program,
                                                    std::span<const Tensor> inputs,
                                                    std::span<const Tensor> states = {});

}  // namespace heddle::runtime
