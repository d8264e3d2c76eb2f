// A program is what the compiler produces and the runtime executes: instructions, kernels and
// packed weights. It is plain data that refers to its own parts by index.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime/dtype.h"
#include "runtime/kernel.h"
#include "runtime/role.h"
#include "runtime/tensor.h"

namespace heddle::runtime {

using SizeId = int32_t;    // An index into Program::sizes.
using BufferId = int32_t;  // An index into Program::buffers.

// An integer that the executor computes: a dimension, a byte count, a task count or a condition.
// Operands come earlier in the table. Evaluation never traps: arithmetic saturates, and dividing
// by zero gives zero. The whole table is evaluated whenever the inputs' shapes change.
struct Size {
  enum class Kind : uint8_t {
    kConstant,  // `value`.
    kVariable,  // Set by an input's shape, by SetSize or by LoadSize.
    kAdd,
    kSub,
    kMul,
    kDiv,  // Rounds toward zero.
    kFloorDiv,
    kFloorMod,
    kMin,
    kMax,
    kEq,  // Comparisons give 0 or 1.
    kLt,
    kSelect,  // The second operand if the first is nonzero, and otherwise the third.
  };
  Kind kind = Kind::kConstant;
  int64_t value = 0;
  std::array<SizeId, 3> operands = {};
};

struct Buffer {
  enum class Kind : uint8_t {
    kInput,     // The caller's tensor for input `index`. Never written.
    kConstant,  // Program::constants[index]. Never written.
    kArena,     // Its size follows from the inputs' shapes, so the memory plan places it.
    kDynamic,   // A block of its own, sized by Allocate: an output, or a data-dependent size.
  };
  Kind kind = Kind::kArena;
  int32_t index = 0;
  SizeId bytes = 0;
  // An arena buffer is live from instruction `first_use` through `last_use`.
  int32_t first_use = 0;
  int32_t last_use = 0;
  // Inputs and outputs are on the host. A device gets its constants when the program is loaded.
  DeviceId device = kHost;
};

// Something other than the host that runs kernels, and their code.
struct Device {
  std::string driver;  // The name of a driver plugin's entry, such as "cuda".
  int32_t ordinal = 0;
  Code code;  // Its image and architecture mean what the driver takes them to.
};

struct Launch {
  int32_t kernel = 0;
  std::vector<BufferId> buffers;
  std::vector<SizeId> sizes;
  SizeId tasks = 0;
  SizeId scratch_bytes = 0;
  // For profiles: the source nodes that it computes, and its floating-point operations.
  std::string label;
  SizeId flops = 0;
};

// Gives a dynamic buffer room for its `bytes`. The old contents are lost.
struct Allocate {
  BufferId buffer = 0;
};

// The buffers may be on different devices.
struct Copy {
  BufferId from = 0;
  BufferId to = 0;
  SizeId bytes = 0;
};

// Evaluates `size` again, because a variable that it depends on has changed.
struct ComputeSize {
  SizeId size = 0;
};

struct SetSize {
  SizeId variable = 0;
  SizeId value = 0;
};

// Sets a variable to one element of an integer or bool buffer on the host.
struct LoadSize {
  SizeId variable = 0;
  BufferId buffer = 0;
  DType dtype = DType::kI64;
  int64_t element = 0;
};

// A size with the name that the model's author knows it by, such as "batch" or "2*n".
struct NamedSize {
  std::string name;
  SizeId size = 0;
};

// Fails the run if `condition` is zero. The error is `message`, then the values of `shown`.
struct Check {
  SizeId condition = 0;
  std::string message;
  std::vector<NamedSize> shown;
};

// Continues at instruction `target`, which may be one past the last, if `condition` is zero.
struct JumpUnless {
  SizeId condition = 0;
  int32_t target = 0;
};

using Instruction =
    std::variant<Launch, Allocate, Copy, ComputeSize, SetSize, LoadSize, Check, JumpUnless>;

// An input or output. The first input dimension that is a given variable sets it, and every other
// input dimension must equal its size. An output's buffer is dynamic or constant.
struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<NamedSize> shape;
  BufferId buffer = 0;
};

struct Constant {
  Storage storage;
  int64_t bytes = 0;
};

struct Program {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Size> sizes;
  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;
  std::vector<Kernel> kernels;
  Code code;
  std::vector<Device> devices;
  // In order of first use. Laid end to end, a prefetch runs on from one layer's into the next's.
  std::vector<Constant> constants;
};

}  // namespace heddle::runtime
