#include "runtime/exec/state_edits.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/invalid.h"
#include "runtime/exec/inputs.h"
#include "runtime/format/checksum.h"

namespace heddle::runtime {
namespace {

using Dims = std::span<const int64_t>;

int64_t Count(Dims dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

// Exchanges the axes ahead of `middle` with those from there up to `last`.
absl::StatusOr<Tensor> Rotated(const Tensor& tensor, int middle, int last) {
  if (middle <= 0 || middle >= last) return tensor;
  std::vector<int64_t> shape = tensor.shape();
  const int64_t rows = Count(Dims(shape).first(middle));
  const int64_t columns = Count(Dims(shape).first(last).subspan(middle));
  const int64_t run = ByteSize(tensor.dtype(), Count(Dims(shape).subspan(last)));
  std::rotate(shape.begin(), shape.begin() + middle, shape.begin() + last);
  ABSL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.dtype(), shape));
  for (int64_t i = 0; run > 0 && i < rows * columns; ++i)
    std::memcpy(result.data() + i * run, tensor.data() + (i % rows * columns + i / rows) * run,
                run);
  return result;
}

absl::Status Unfit(const State& state, std::string_view why) {
  return Invalid("the state \"", state.input.name, "\" ", why);
}

// In the stored order.
absl::StatusOr<int> BatchAxis(const Program& program, const State& state) {
  const std::vector<NamedSize>& shape = state.input.shape;
  for (const bool is_fixed : {false, true}) {
    for (int axis = state.growing_axis >= 0; axis < std::ssize(shape); ++axis) {
      if (FixedSize(program, shape[axis]).has_value() != is_fixed) continue;
      for (const Port& input : program.inputs) {
        // Equal numbers may be chance, except where a batch usually is.
        const auto found = std::ranges::find(input.shape, shape[axis].size, &NamedSize::size);
        if (found != input.shape.end() && BitWidth(state.input.dtype) >= 8 &&
            (!is_fixed || (found == input.shape.begin() && axis == (state.growing_axis >= 0))))
          return axis;
      }
    }
  }
  return Unfit(state, "shares no dimension with an input, so it has no batch");
}

// Each of `rows` counts through the sequences of all of `parts`, which are in the stored order.
absl::StatusOr<Tensor> Gather(const Program& program, const State& state,
                              std::span<const Tensor> parts, std::optional<Dims> rows) {
  ABSL_ASSIGN_OR_RETURN(const int axis, BatchAxis(program, state));
  std::vector<int64_t> shape = parts[0].shape();
  std::vector<std::pair<const Tensor*, int64_t>> sequences;
  for (const Tensor& part : parts) {
    for (int d = 0; d < std::ssize(shape); ++d) {
      const bool may_differ = d == axis || (d == 0 && state.growing_axis >= 0);
      if (!may_differ && part.shape()[d] != shape[d]) return Unfit(state, "has two shapes");
      shape[d] = std::max(shape[d], part.shape()[d]);
    }
    for (int64_t row = 0; row < part.shape()[axis]; ++row) sequences.emplace_back(&part, row);
  }
  shape[axis] = rows ? std::ssize(*rows) : std::ssize(sequences);
  if (FixedSize(program, state.input.shape[axis]).value_or(shape[axis]) != shape[axis])
    return Unfit(state, "has a batch of a fixed size");
  ABSL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(parts[0].dtype(), shape));
  const int64_t outer = Count(Dims(shape).first(axis));
  const int64_t run = ByteSize(result.dtype(), Count(Dims(shape).subspan(axis + 1)));
  for (int64_t to = 0; to < shape[axis]; ++to) {
    const int64_t row = rows ? (*rows)[to] : to;
    if (row < 0 || row >= std::ssize(sequences))
      return Invalid("there is no sequence ", row, " in a batch of ", sequences.size());
    const auto [part, from] = sequences[row];
    const int64_t padding = outer - Count(Dims(part->shape()).first(axis));
    for (int64_t i = 0; i < outer; ++i) {
      std::byte* const place = result.data() + (i * shape[axis] + to) * run;
      if (i < padding) {
        std::fill_n(place, run, std::byte{0});
      } else {
        std::copy_n(part->data() + ((i - padding) * part->shape()[axis] + from) * run, run, place);
      }
    }
  }
  return result;
}

absl::Status Rebatch(std::span<Context* const> contexts, std::optional<Dims> rows) {
  const Program& program = contexts[0]->program();
  std::vector<std::vector<Tensor>> parts(program.states.size());
  for (Context* context : contexts) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> states, context->ReadState());
    if (states.empty()) return Invalid("the context has no state yet");
    for (size_t i = 0; i < states.size(); ++i) parts[i].push_back(states[i]);
  }
  std::vector<Tensor> states;
  for (size_t i = 0; i < parts.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(states.emplace_back(),
                          Gather(program, program.states[i], parts[i], rows));
    parts[i].clear();
  }
  return contexts[0]->WriteState(states);
}

// A state file is this, the CRC-32C of the rest, and the model's origin. Then each state has its
// dimensions as 64-bit integers, and its elements.
constexpr std::string_view kMagic = "HEDDLE STATE 1\n";

std::string_view BytesOf(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

// A compiled file of version 1 has only its weights to go by.
std::string OriginOf(const Program& program) {
  if (!program.origin.empty()) return program.origin;
  uint32_t checksum = 0;
  for (const auto& [storage, bytes] : program.constants)
    checksum = Crc32c(BytesOf(storage.get(), bytes), checksum);
  return absl::StrCat(checksum, "\n");
}

absl::Status Restore(Context& context, std::string_view rest) {
  const auto take = [&](void* to, size_t size) {
    if (rest.size() < size) return false;
    rest.remove_prefix(rest.copy(static_cast<char*>(to), size));
    return true;
  };
  if (!rest.starts_with(kMagic)) return Invalid("it is not a state file of this version of Heddle");
  rest.remove_prefix(kMagic.size());
  const absl::Status damaged = absl::DataLossError("the state file is damaged");
  uint32_t checksum = 0;
  if (!take(&checksum, sizeof(checksum)) || checksum != Crc32c(rest)) return damaged;
  const std::string origin = OriginOf(context.program());
  if (!rest.starts_with(origin)) return Invalid("the state is another model's");
  rest.remove_prefix(origin.size());

  std::vector<Tensor> states;
  for (const State& state : context.program().states) {
    if (rest.empty()) break;
    std::vector<int64_t> shape(state.input.shape.size());
    if (!take(shape.data(), sizeof(int64_t) * shape.size()) ||
        CheckedByteSize(state.input.dtype, shape).value_or(INT64_MAX) > std::ssize(rest)) {
      return damaged;
    }
    ABSL_ASSIGN_OR_RETURN(states.emplace_back(), Tensor::Allocate(state.input.dtype, shape));
    take(states.back().data(), states.back().bytes());
  }
  return rest.empty() ? SetState(context, states) : damaged;
}

}  // namespace

Port PortOf(const State& state) {
  Port port = state.input;
  for (int axis = 0; axis < state.growing_axis; ++axis)
    std::swap(port.shape[axis], port.shape[axis + 1]);
  return port;
}

absl::StatusOr<std::vector<Tensor>> GetState(Context& context) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> states, context.ReadState());
  for (size_t i = 0; Tensor& state : states) {
    const int axis = context.program().states[i++].growing_axis;
    ABSL_ASSIGN_OR_RETURN(state, Rotated(state, 1, axis + 1));
  }
  return states;
}

absl::Status SetState(Context& context, std::span<const Tensor> states) {
  const Program& program = context.program();
  if (!states.empty() && states.size() != program.states.size())
    return Invalid("the model has ", program.states.size(), " states, but got ", states.size());
  std::vector<int64_t> sizes(program.sizes.size(), -1);
  std::vector<Tensor> stored;
  for (size_t i = 0; const Tensor& given : states) {
    const State& state = program.states[i++];
    const Port port = PortOf(state);
    bool fits = given.dtype() == port.dtype && given.shape().size() == port.shape.size();
    for (size_t d = 0; fits && d < port.shape.size(); ++d) {
      int64_t& size = sizes[port.shape[d].size];
      if (size < 0) size = FixedSize(program, port.shape[d]).value_or(given.shape()[d]);
      fits = size == given.shape()[d];
    }
    if (!fits) {
      return Unfit(state, absl::StrCat("is ", TypeName(port), ", which ", given.TypeName(),
                                       " does not fit beside the others"));
    }
    ABSL_ASSIGN_OR_RETURN(stored.emplace_back(),
                          Rotated(given, state.growing_axis, state.growing_axis + 1));
  }
  return context.WriteState(stored);
}

absl::Status Rewind(Context& context, int64_t count) {
  const std::span<const Tensor> types = context.state_types();
  if (count == 0) return absl::OkStatus();
  if (types.empty()) return Invalid("the context has no state yet");
  for (size_t i = 0; const State& state : context.program().states) {
    if (state.growing_axis < 0) return Unfit(state, "does not only grow, so it cannot go back");
    if (const int64_t length = types[i++].shape()[0]; count < 0 || count > length)
      return Unfit(state, absl::StrCat("has ", length, " entries, so it cannot go back ", count));
  }
  context.Rewind(count);
  return absl::OkStatus();
}

absl::Status Reorder(Context& context, std::span<const int64_t> rows) {
  return Rebatch(std::array{&context}, rows);
}

absl::Status Join(Context& context, Context& other) {
  return Rebatch(std::array{&context, &other}, std::nullopt);
}

absl::Status SaveState(Context& context, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> states, GetState(context));
  const std::string origin = OriginOf(context.program());
  uint32_t checksum = 0;
  std::vector<std::string_view> pieces = {kMagic, BytesOf(&checksum, sizeof(checksum)), origin};
  for (const Tensor& state : states) {
    pieces.push_back(BytesOf(state.shape().data(), sizeof(int64_t) * state.shape().size()));
    pieces.push_back(BytesOf(state.data(), state.bytes()));
  }
  for (const std::string_view piece : std::span(pieces).subspan(2))
    checksum = Crc32c(piece, checksum);
  return WriteFileAtomically(path, pieces);
}

absl::Status RestoreState(Context& context, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, ReadFile(path));
  ABSL_RETURN_IF_ERROR(Restore(context, file.view())).SetPrepend() << path << ": ";
  return absl::OkStatus();
}

}  // namespace heddle::runtime
