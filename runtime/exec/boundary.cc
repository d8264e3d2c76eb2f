#include "runtime/exec/boundary.h"

#include <algorithm>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"

namespace heddle::runtime {
namespace {

absl::StatusOr<size_t> FindWeight(std::span<const Weight> weights, std::string_view name,
                                  const Tensor& value) {
  const auto weight = std::ranges::find(weights, name, &Weight::name);
  if (weight == weights.end()) {
    const auto quote = [](std::string* out, const Weight& other) {
      absl::StrAppend(out, "\"", other.name, "\"");
    };
    return absl::NotFoundError(
        absl::StrCat("there is no replaceable weight \"", name, "\". The model has ",
                     weights.empty() ? "none" : absl::StrJoin(weights, ", ", quote), "."));
  }
  if (value.dtype() != weight->dtype || value.shape() != weight->shape) {
    return absl::InvalidArgumentError(absl::StrCat(
        "weight \"", name, "\" must be ", Tensor(weight->dtype, weight->shape, nullptr).TypeName(),
        ", but is ", value.TypeName(), ". Its type and shape cannot change."));
  }
  return weight - weights.begin();
}

// Whether each buffer is a dynamic one on the host whose memory never passes to or from another.
std::vector<bool> FindBorrowers(const Program& program) {
  std::vector<bool> can_borrow;
  for (const Buffer& buffer : program.buffers) {
    can_borrow.push_back(buffer.kind == Buffer::Kind::kDynamic && buffer.device == kHost);
  }
  for (const Instruction& instruction : program.instructions) {
    if (const auto* move = std::get_if<Move>(&instruction)) {
      can_borrow[move->from] = can_borrow[move->to] = false;
    } else if (const auto* append = std::get_if<Append>(&instruction)) {
      can_borrow[append->to] = false;
    } else if (const auto* call = std::get_if<Call>(&instruction)) {
      for (const BufferId result : call->results) can_borrow[result] = false;
    }
  }
  return can_borrow;
}

// Whether each output has the buffer of an earlier one.
std::vector<bool> FindRepeats(const Program& program) {
  std::vector<bool> taken(program.buffers.size());
  std::vector<bool> repeats;
  for (const Port& port : program.outputs) {
    repeats.push_back(taken[port.buffer]);
    taken[port.buffer] = true;
  }
  return repeats;
}

absl::Status CheckFits(const Port& port, const DeviceTensor& output, const Tensor& given) {
  if (given.dtype() == output.dtype && given.shape() == output.shape) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "output \"", port.name, "\" is ", Tensor(output.dtype, output.shape, nullptr).TypeName(),
      ", but its buffer is ", given.TypeName()));
}

}  // namespace

Boundary::Boundary(const Executable& executable, Buffers& buffers, Traffic::Total& traffic)
    : executable_(executable),
      program_(executable.program()),
      buffers_(buffers),
      traffic_(traffic),
      can_borrow_(FindBorrowers(program_)),
      repeats_(FindRepeats(program_)),
      weights_(program_.weights.size()),
      uploaded_(program_.weights.size() * program_.devices.size()) {}

void Boundary::LendOutputs(std::span<const DeviceTensor> outputs, std::span<const Tensor> into) {
  for (size_t i = 0; const Tensor& given : into) {
    const bool is_on_host = outputs[i].device == kHost;
    const BufferId id = program_.outputs[i++].buffer;
    if (given.data() == nullptr || !is_on_host || !can_borrow_[id]) continue;
    buffers_.Lend(id, {given.data(), static_cast<size_t>(given.bytes())});
  }
}

absl::Status Boundary::BindInputs(std::span<const DeviceTensor> inputs,
                                  std::span<const int64_t> sizes, Machine& machine) {
  for (size_t i = 0; const DeviceTensor& input : inputs) {
    const BufferId id = program_.inputs[i++].buffer;
    const Buffer& buffer = program_.buffers[id];
    const Place given = {input.device, {input.memory.get()}};
    if (buffer.device != kHost) {
      // Even from the same device, since captured launches need the address to stay.
      ABSL_RETURN_IF_ERROR(Copy(buffers_.place(id), given, sizes[buffer.bytes], machine));
    } else if (input.device != kHost) {
      ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(input.dtype, input.shape));
      ABSL_ASSIGN_OR_RETURN(const Handle copy, CopyTo(kHost, given, bytes, machine));
      buffers_.Bind(id, Place::OnHost(copy.get()));
    } else {
      buffers_.Bind(id, given);
    }
  }
  for (const Port& port : program_.inputs) {
    ABSL_RETURN_IF_ERROR(machine.Await(buffers_.place(port.buffer)));
  }
  return absl::OkStatus();
}

absl::Status Boundary::PublishOutputs(std::span<DeviceTensor> outputs, std::span<const Tensor> into,
                                      std::span<const int64_t> sizes, Machine& machine) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    DeviceTensor& output = outputs[i];
    const Port& port = program_.outputs[i];
    output.shape.clear();
    for (const NamedSize& dimension : port.shape) output.shape.push_back(sizes[dimension.size]);
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(port.dtype, output.shape),
                          _.SetPrepend() << "output \"" << port.name << "\": ");
    const Buffer& buffer = program_.buffers[port.buffer];
    CHECK_LE(bytes, buffer.kind == Buffer::Kind::kConstant ? program_.constants[buffer.index].bytes
                                                           : buffers_.bytes(port.buffer))
        << port.name;
    const Place& from = buffers_.place(port.buffer);
    if (!into.empty() && into[i].data() != nullptr) {
      ABSL_RETURN_IF_ERROR(CheckFits(port, output, into[i]));
      const Place to = {output.device, {into[i].data()}};
      if (to != from) ABSL_RETURN_IF_ERROR(Copy(to, from, bytes, machine));
      output.memory = into[i].storage();
    } else if (buffers_.HasBlock(port.buffer) && from.device == kHost && output.device == kHost &&
               !repeats_[i]) {
      output.memory = buffers_.Share(port.buffer);
    } else {
      ABSL_ASSIGN_OR_RETURN(output.memory, CopyTo(output.device, from, bytes, machine));
    }
  }
  return absl::OkStatus();
}

absl::Status Boundary::SetWeight(std::string_view name, const Tensor& value, Machine& machine) {
  ABSL_ASSIGN_OR_RETURN(const size_t index, FindWeight(program_.weights, name, value));
  std::vector<BufferId> readers;
  for (BufferId id = 0; const Buffer& buffer : program_.buffers) {
    if (buffer.kind == Buffer::Kind::kConstant &&
        buffer.index == program_.weights[index].constant) {
      readers.push_back(id);
    }
    ++id;
  }

  // No buffer is rebound until all of the copies have started, since any of them may fail.
  const Place given = Place::OnHost(value.data());
  std::vector<Place> places;
  for (const BufferId id : readers) {
    const DeviceId device = program_.buffers[id].device;
    if (device == kHost) {
      places.push_back(given);
      continue;
    }
    ReusableBlock& block = uploaded_[index * program_.devices.size() + device];
    ABSL_RETURN_IF_ERROR(block.Reserve(value.bytes(), &executable_.device(device)));
    places.push_back({device, {block.memory().get()}});
    ABSL_RETURN_IF_ERROR(machine.Copy(places.back(), given, value.bytes()));
  }
  for (size_t i = 0; i < readers.size(); ++i) buffers_.Bind(readers[i], places[i]);
  weights_[index] = value;
  return absl::OkStatus();
}

absl::Status Boundary::Copy(const Place& to, const Place& from, int64_t bytes, Machine& machine) {
  if (to.device != from.device) traffic_.Add(bytes);
  return machine.Copy(to, from, bytes);
}

absl::StatusOr<Handle> Boundary::CopyTo(DeviceId device, const Place& from, int64_t bytes,
                                        Machine& machine) {
  ABSL_ASSIGN_OR_RETURN(const BlockPool::Entry* block, buffers_.pool(device).Take(bytes));
  ABSL_RETURN_IF_ERROR(Copy({device, {block->memory().get()}}, from, bytes, machine));
  return block->memory();
}

}  // namespace heddle::runtime
