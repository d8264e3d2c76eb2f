// A program is what the compiler produces and the runtime executes: instructions, kernels and
// packed weights. It is plain data that refers to its own parts by index.
//
// Compiled files store these structs, so each enum and the list of instructions grow only at the
// end. See program_codec.cc before changing a field.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/dtype.h"
#include "base/kernel.h"
#include "base/role.h"
#include "base/specialization.h"
#include "base/tensor.h"

namespace heddle::runtime {

using SizeId = int32_t;    // An index into Program::sizes.
using BufferId = int32_t;  // An index into Program::buffers.

// An integer that the executor computes: a dimension, a byte count, a task count or a condition.
// Operands come earlier in the table. Evaluation never traps: arithmetic saturates, and dividing
// by zero gives zero. The whole table is evaluated whenever the inputs' shapes change.
struct Size {
  enum class Kind : uint8_t {
    kConstant,  // `value`.
    kVariable,  // Set by an input's shape or by an instruction.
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
    kDynamic,   // It holds a block from when an instruction gives it one until Release or Move.
    kArgument,  // A function's parameter, which is the caller's buffer. Never written.
  };
  Kind kind = Kind::kArena;
  int32_t index = 0;
  SizeId bytes = 0;
  // An arena buffer is live from instruction `first_use` through `last_use`.
  int32_t first_use = 0;
  int32_t last_use = 0;
  DeviceId device = kHost;  // A device gets its constants when the program is loaded.
};

// Something other than the host that runs kernels.
struct DeviceSpec {
  std::string driver;  // The name of a driver plugin's entry, such as "cuda".
  int32_t ordinal = 0;

  friend bool operator==(const DeviceSpec&, const DeviceSpec&) = default;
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

// Lets others use a dynamic buffer's block, if it has one.
struct Release {
  BufferId buffer = 0;
};

// Hands one dynamic buffer's block, with its contents, to another on the same device.
struct Move {
  BufferId from = 0;
  BufferId to = 0;
};

// Adds `bytes` to the end of the dynamic buffer `to`, on the same device, in amortised linear time.
struct Append {
  BufferId from = 0;
  BufferId to = 0;
  SizeId bytes = 0;
};

// The buffers may be on different devices. A copy out of a device only starts here: no instruction
// may use `to` before an Await of it.
struct Copy {
  BufferId from = 0;
  BufferId to = 0;
  SizeId bytes = 0;
  bool between_nodes = false;  // Whether it is a `device_copy` of the plan.
};

// Ends the copy into `buffer`.
struct Await {
  BufferId buffer = 0;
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

// Ends the run unless `value` is what this variant of the model was compiled for, so that another
// can take it over (runtime/exec/variants.h).
struct Guard {
  std::string choice;  // Names what was assumed. All of a model's variants use the same names.
  SizeId value = 0;
  int64_t assumed = 0;
  int64_t likely_values = 0;  // Those from 0 to below this are worth compiling for in advance.
};

// Continues at instruction `target`, which may be one past the last, if `condition` is zero.
struct JumpUnless {
  SizeId condition = 0;
  int32_t target = 0;
};

// Calls a host function (plugins/host_function.h), whose buffers are all on the host.
struct HostCall {
  struct Operand {
    DType dtype = DType::kF32;
    std::vector<SizeId> shape;
    BufferId buffer = 0;
  };
  int32_t function = 0;  // An index into Program::host_functions.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;  // The call allocates those that are dynamic.
  // The dimensions of outputs that the function chooses. It must agree with the others.
  std::vector<SizeId> variables;
  std::string node;   // For errors.
  std::string label;  // For profiles.
};

// Runs a function up to its Return. `dimensions` are those of all the arguments, end to end, and
// `variables` receive those of all the results, whose buffers are dynamic.
struct Call {
  int32_t function = 0;  // An index into Program::functions.
  std::vector<BufferId> arguments;
  std::vector<SizeId> dimensions;
  std::vector<BufferId> results;
  std::vector<SizeId> variables;
  std::string node;  // For errors.
};

// Moves dynamic buffers to the results of the latest Call, and continues after that.
struct Return {
  std::vector<BufferId> results;
  std::vector<SizeId> dimensions;
};

using Instruction =
    std::variant<Launch, Allocate, Release, Move, Append, Copy, Await, ComputeSize, SetSize,
                 LoadSize, Check, JumpUnless, HostCall, Call, Return, Guard>;

// Entries [begin, end) of one of a program's tables.
struct Range {
  int32_t begin = 0;
  int32_t end = 0;
};

// What a Call runs. Each call has its own copy of the function's sizes and buffers.
struct Function {
  Range instructions;  // The last is its only Return.
  Range sizes;
  Range buffers;
  std::vector<BufferId> parameters;
  std::vector<SizeId> variables;  // The dimensions of all the parameters, end to end.
};

// An input or output. The first input dimension that is a given variable sets it, and every other
// input dimension must equal its size.
//
// An input's buffer is of kind kInput on the host, and in the arena on a device. An output's must
// last to the end of the run. The context copies between these and the caller's tensors as needed.
struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<NamedSize> shape;
  BufferId buffer = 0;
  Role role = Role::kTensor;
};

// An input that gets what the context's last run gave for an output. Callers see neither. Both
// buffers are dynamic, and on one device. At first it is zeros, and the variables that only it
// sets are zero.
struct State {
  Port input;
  Port output;
  // If it grows in place, along which of the model's axes. The ports have that one first.
  int32_t growing_axis = -1;
};

// A constant that each context may replace.
struct Weight {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  int32_t constant = 0;  // An index into Program::constants.
};

struct Constant {
  Storage storage;
  int64_t bytes = 0;
};

struct Program {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> states;
  std::vector<Weight> weights;
  std::vector<Size> sizes;
  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;  // A run goes from the first to past the last.
  std::vector<Function> functions;
  std::vector<std::string> host_functions;  // The names of plugins' entries.
  std::vector<Kernel> kernels;
  std::vector<Code> code;  // One for each target, however many devices it serves.
  std::vector<DeviceSpec> devices;
  // The texts of the handles in the constants, in the order in which a StringTable must add them.
  std::vector<std::string> strings;
  // In order of first use. Laid end to end, a prefetch runs on from one layer's into the next's.
  std::vector<Constant> constants;
  Speculation speculation;
  // If there are states, a digest of the model's files, which tells its saved states from others'.
  std::string origin;
};

}  // namespace heddle::runtime
