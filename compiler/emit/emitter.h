#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "compiler/emit/buffer_table.h"
#include "compiler/emit/emit_program.h"
#include "compiler/emit/liveness.h"
#include "compiler/emit/size_table.h"

namespace heddle {

// The state of one EmitProgram.
class Emitter {
 public:
  Emitter(const ir::Module& module, const Kernels& kernels)
      : module_(module), kernels_(kernels), liveness_(module, kernels.assignment) {}

  absl::StatusOr<Emitted> Emit(int threads, int state_count) &&;

 private:
  using BufferId = runtime::BufferId;
  using DeviceId = runtime::DeviceId;
  using SizeId = runtime::SizeId;

  // A value that control flow assigns in more than one place.
  struct Slot {
    BufferId buffer = 0;
    std::vector<std::pair<int, SizeId>> variables;  // The axes that vary, and their extents.
  };

  int here() const { return static_cast<int>(program_.instructions.size()); }

  // The entry function and the program's tables (emit_program.cc).
  absl::Status EmitEntry(const ir::Function& function, size_t state_count);
  BufferId AddState(const ir::Value* param, const ir::Input& input);
  BufferId AddParameter(const ir::Value* param, const ir::Input& input);
  runtime::Port PortOf(const std::string& name, Role role, const ir::Type& type, BufferId buffer);
  runtime::NamedSize Named(const ir::Expr& size);
  DeviceId IdOf(const ir::VirtualDevice& device);
  // The index of the first of a plan's kernels on `device`.
  int FirstKernel(const Kernels::Use& use, DeviceId device);

  // Straight-line code (emit_nodes.cc).
  absl::Status EmitBlock(const ir::Block& block);
  absl::Status EmitNode(const ir::Node& node);
  void EmitKernel(const ir::Node& node, const Kernels::Use& use);
  void EmitHostCall(const ir::Node& node);
  void EmitAppend(const ir::Node& node);
  void EmitReadSizes(const ir::Node& node);
  void EmitCheck(const te::Requirement& requirement);
  void EmitLoad(SizeId variable, const ir::Value* value);

  // Branches, loops and calls (emit_control.cc).
  absl::Status EmitIf(const ir::Node& node);
  absl::Status EmitLoop(const ir::Node& node);
  void EmitLoopAsKernel(const ir::Node& node, const Kernels::Use& use);
  absl::Status EmitCall(const ir::Node& node);
  absl::Status EmitCallee(const ir::Function& function);
  Slot DeclareSlot(const ir::Value* value, const ir::Value* sample);
  void Assign(std::span<const Slot> slots, std::span<ir::Value* const> values,
              std::span<const ir::Value* const> dead, bool for_writing = false);
  void AssignSizes(std::span<const Slot> slots, std::span<ir::Value* const> values);
  int EmitJumpUnless(SizeId condition, int target = 0);
  void LandHere(int jump);
  // All the dimensions of `values`, end to end.
  std::vector<SizeId> DimensionsOf(std::span<ir::Value* const> values);
  // Adds a variable for each dimension of `type`, which defines it if it is a fresh symbol.
  void ReceiveShape(const ir::Type& type, std::vector<SizeId>& variables);

  const ir::Module& module_;
  const Kernels& kernels_;
  const Liveness liveness_;
  Emitted emitted_;
  runtime::Program& program_ = emitted_.program;
  SizeTable sizes_{program_};
  BufferTable buffers_{program_, sizes_, liveness_, kernels_.assignment};

  absl::flat_hash_set<const ir::Value*> inputs_;  // The entry function's, while it is emitted.
  // Symbols read from bools, whose values tell users nothing.
  absl::flat_hash_set<ir::Expr> flags_;
  std::vector<const ir::Function*> callees_;  // By entry of Program::functions.
  absl::flat_hash_map<std::tuple<int, int, DeviceId>, int> first_kernels_;
};

// The index of `entry` in `table`, to which it is added if it is new.
template <typename T>
int Intern(std::vector<T>& table, const T& entry) {
  const auto index = std::ranges::find(table, entry) - table.begin();
  if (index == std::ssize(table)) table.push_back(entry);
  return static_cast<int>(index);
}

}  // namespace heddle
