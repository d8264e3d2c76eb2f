#include "compiler/emit/buffer_table.h"

#include <utility>
#include <variant>

#include "absl/functional/overload.h"

namespace heddle {
namespace {

using runtime::Buffer;
using runtime::BufferId;
using Ids = std::vector<BufferId>;

Ids BuffersOf(const runtime::HostCall& call) {
  Ids ids;
  for (const auto& input : call.inputs) ids.push_back(input.buffer);
  for (const auto& output : call.outputs) ids.push_back(output.buffer);
  return ids;
}

// The buffers whose memory an instruction reads, writes or gives away.
Ids BuffersOf(const runtime::Instruction& instruction) {
  return std::visit(absl::Overload{
                        [](const runtime::Launch& x) { return x.buffers; },
                        [](const runtime::Release& x) { return Ids{x.buffer}; },
                        [](const runtime::Move& x) { return Ids{x.from, x.to}; },
                        [](const runtime::Append& x) { return Ids{x.from, x.to}; },
                        [](const runtime::Copy& x) { return Ids{x.from, x.to}; },
                        [](const runtime::Await& x) { return Ids{x.buffer}; },
                        [](const runtime::LoadSize& x) { return Ids{x.buffer}; },
                        [](const runtime::HostCall& x) { return BuffersOf(x); },
                        [](const runtime::Call& x) { return x.arguments; },
                        [](const runtime::Return& x) { return x.results; },
                        [](const auto&) { return Ids(); },
                    },
                    instruction);
}

}  // namespace

int BufferTable::Emit(runtime::Instruction instruction) {
  const Ids used = BuffersOf(instruction);
  for (const BufferId buffer : used) Await(buffer);
  for (const BufferId buffer : used) program_.buffers[buffer].last_use = here();
  if (const auto* copy = std::get_if<runtime::Copy>(&instruction)) {
    const DeviceId source = device(copy->from);
    if (source != runtime::kHost && source != device(copy->to)) in_flight_.insert(copy->to);
  }
  if (const auto* move = std::get_if<runtime::Move>(&instruction); move && IsProtected(move->from))
    Protect(move->to);
  program_.instructions.push_back(std::move(instruction));
  return here() - 1;
}

void BufferTable::Await(BufferId buffer) {
  if (in_flight_.erase(buffer)) Emit(runtime::Await{buffer});
}

void BufferTable::AwaitAll() {
  while (!in_flight_.empty()) Await(*in_flight_.begin());
}

void BufferTable::KeepThroughLoop(int top, BufferId first_inner) {
  for (const runtime::Instruction& instruction : std::span(program_.instructions).subspan(top)) {
    for (const BufferId buffer : BuffersOf(instruction)) {
      if (buffer < first_inner) program_.buffers[buffer].last_use = here() - 1;
    }
  }
}

BufferId BufferTable::Add(Buffer buffer) {
  buffer.first_use = buffer.last_use = here();
  program_.buffers.push_back(buffer);
  return static_cast<BufferId>(program_.buffers.size()) - 1;
}

BufferId BufferTable::AddWeight(int index, DeviceId device) {
  return Add({.kind = Buffer::Kind::kConstant,
              .index = index,
              .bytes = sizes_.Of(weights_.bytes(index)),
              .device = device});
}

BufferId BufferTable::AddEmpty(DeviceId device) {
  return Add({.kind = Buffer::Kind::kDynamic, .bytes = sizes_.Of(0), .device = device});
}

BufferId BufferTable::Declare(const ir::Expr& bytes, DeviceId device, bool handed_on) {
  const runtime::SizeId size = sizes_.Of(bytes);
  const bool dynamic =
      !arenas_are_open_ || sizes_.IsLate(size) || (handed_on && device == runtime::kHost);
  return Add({.kind = dynamic ? Buffer::Kind::kDynamic : Buffer::Kind::kArena,
              .bytes = size,
              .device = device});
}

BufferId BufferTable::New(const ir::Expr& bytes, DeviceId device, bool handed_on) {
  const BufferId buffer = Declare(bytes, device, handed_on);
  if (IsDynamic(buffer)) Emit(runtime::Allocate{buffer});
  return buffer;
}

BufferId BufferTable::NewTemporary(const ir::Expr& bytes, DeviceId device) {
  const BufferId buffer = New(bytes, device);
  temporaries_.push_back(buffer);
  return buffer;
}

BufferId BufferTable::NewFor(const ir::Value* value, DeviceId device) {
  value = assignment_.Root(value);
  if (!buffers_.contains(value))
    Bind(value, New(value->type.bytes(), device, liveness_.IsHandedOn(value)));
  return buffers_.at(value);
}

BufferId BufferTable::Overwrite(ir::Value* const& use, const ir::Value* value, DeviceId owner) {
  if (liveness_.IsLastUse(use)) {
    const BufferId buffer = Find(use, owner);
    const bool is_writable =
        IsDynamic(buffer) || program_.buffers[buffer].kind == Buffer::Kind::kArena;
    if (is_writable && device(buffer) == owner && !IsProtected(buffer)) {
      Disown(use);
      Bind(value, buffer);
      return buffer;
    }
  }
  const BufferId copy = NewFor(value, owner);
  EmitCopy(use, copy);
  return copy;
}

BufferId BufferTable::Find(const ir::Value* value, DeviceId reader) {
  value = assignment_.Root(value);
  const Tensor* constant = AsConstant(value);
  return constant ? AddWeight(weights_.Add(*constant), reader) : buffers_.at(value);
}

BufferId BufferTable::Fetch(const ir::Value* value, DeviceId reader) {
  if (const BufferId buffer = Find(value, reader); device(buffer) == reader) return buffer;
  const BufferId copy = NewTemporary(value->type.bytes(), reader);
  EmitCopy(value, copy);
  return copy;
}

BufferId BufferTable::Own(ir::Value* const& use, DeviceId owner, bool for_writing) {
  if (liveness_.IsLastUse(use)) {
    const BufferId buffer = Find(use, owner);
    if (IsDynamic(buffer) && device(buffer) == owner && !(for_writing && IsProtected(buffer))) {
      Disown(use);
      return buffer;
    }
  }
  const BufferId copy =
      Add({.kind = Buffer::Kind::kDynamic, .bytes = sizes_.Of(use->type.bytes()), .device = owner});
  Emit(runtime::Allocate{copy});
  EmitCopy(use, copy);
  return copy;
}

void BufferTable::Disown(const ir::Value* value) { disowned_.insert(assignment_.Root(value)); }

void BufferTable::EmitCopy(const ir::Value* value, BufferId to, bool between_nodes) {
  Emit(runtime::Copy{Find(value, device(to)), to, sizes_.Of(value->type.bytes()), between_nodes});
}

void BufferTable::Release(std::span<const ir::Value* const> dead) {
  Ids ids = std::exchange(temporaries_, {});
  for (const ir::Value* value : dead) {
    if (!disowned_.erase(value)) ids.push_back(buffers_.at(value));
  }
  for (const BufferId buffer : ids) {
    if (IsDynamic(buffer)) Emit(runtime::Release{buffer});
  }
}

}  // namespace heddle
