// Lets host functions (plugins/host_function.h) be written in plain C++:
//
//   absl::Status Double(Call& call) {
//     ABSL_ASSIGN_OR_RETURN(const auto x, call.Input<float>(0, /*rank=*/1));
//     ABSL_ASSIGN_OR_RETURN(const auto y, call.Output<float>(0, x.shape));
//     std::ranges::transform(x.elements, y.begin(), [](float v) { return 2 * v; });
//     return absl::OkStatus();
//   }
//
//   constexpr HeddlePluginEntry kFunctions[] = {Function<Double, 1, 1>("double")};
//   const Registration kRegistration(kFunctions);
//
// Compiled files call these functions by name, so one that changes its meaning needs a new name.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/invalid.h"
#include "plugins/host_function.h"
#include "plugins/table.h"

namespace heddle::host {

// An element of a tensor of strings.
enum class String : int64_t {};

template <typename T>
consteval DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::kI32;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return DType::kI64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kF32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::kF64;
  } else {
    static_assert(std::is_same_v<T, String>);
    return DType::kString;
  }
}

using Dims = absl::Span<const int64_t>;

// A dense, row-major input.
template <typename T>
struct Array {
  Dims shape;
  std::span<const T> elements;
};

// The arguments and results of one call. Indices are below the counts that `Function` was given.
class Call {
 public:
  static constexpr int kAnyRank = -1;

  explicit Call(const HeddleHostCall& call) : call_(call) {}

  // For a function that takes several element types.
  template <typename T>
  bool Holds(int index) const {
    return call_.inputs[index].dtype == static_cast<int>(DTypeOf<T>());
  }

  // These fail unless the input has this element type and rank.
  template <typename T>
  absl::StatusOr<Array<T>> Input(int index, int rank = kAnyRank) const {
    ABSL_RETURN_IF_ERROR(CheckInput(index, DTypeOf<T>(), rank));
    const HeddleHostTensor& input = call_.inputs[index];
    const Dims shape(input.shape, input.rank);
    return Array<T>{shape, {static_cast<const T*>(input.data), Count(shape)}};
  }
  template <typename T>
  absl::StatusOr<T> Scalar(int index) const {
    ABSL_ASSIGN_OR_RETURN(const Array<T> scalar, Input<T>(index, 0));
    return scalar.elements.front();
  }

  // Allocates an output, whose elements the function must all set.
  template <typename T>
  absl::StatusOr<std::span<T>> Output(int index, Dims shape) {
    ABSL_ASSIGN_OR_RETURN(void* data, Allocate(index, DTypeOf<T>(), shape));
    return std::span(static_cast<T*>(data), Count(shape));
  }

  // If one of these cannot convert, the call fails whatever the function returns.
  std::string_view TextOf(String string) const;
  String StringOf(std::string_view text);

  int64_t NextInStream() { return call_.next_in_stream(call_.runtime); }

  // Shares out `count` tasks among the run's threads. `body` may not use the call, or throw.
  using Range = absl::FunctionRef<void(int64_t begin, int64_t end)>;
  void ParallelFor(int64_t count, Range body) const;

 private:
  static size_t Count(Dims shape);
  absl::Status CheckInput(int index, DType dtype, int rank) const;
  absl::StatusOr<void*> Allocate(int index, DType dtype, Dims shape);

  const HeddleHostCall& call_;
};

using Body = absl::Status (*)(Call&);

// Checks the counts, runs `body`, and fails the call if that fails or throws.
void Run(const HeddleHostCall& call, Body body, size_t inputs, size_t outputs) noexcept;

// The plugin's entry for a function with this many inputs and outputs.
template <Body F, size_t Inputs, size_t Outputs>
inline constexpr HeddleHostFunction kDefinition = {
    .size = sizeof(HeddleHostFunction),
    .run = [](const HeddleHostCall* call) { Run(*call, F, Inputs, Outputs); },
};
template <Body F, size_t Inputs, size_t Outputs>
constexpr HeddlePluginEntry Function(const char* name) {
  return {kHeddleEntryHostFunction, name, &kDefinition<F, Inputs, Outputs>};
}

// Adds functions while the plugin loads.
struct Registration {
  explicit Registration(std::span<const HeddlePluginEntry> functions);
};

std::span<const HeddlePluginEntry> AllFunctions();

}  // namespace heddle::host
