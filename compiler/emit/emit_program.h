#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/emit/kernels.h"
#include "ir/graph.h"
#include "runtime/format/program.h"

namespace heddle {

struct Emitted {
  runtime::Program program;
  // The indices of the Launch or HostCall instructions of each node that has any.
  absl::flat_hash_map<const ir::Node*, std::vector<int32_t>> launches;
};

// Writes the instructions that run `module` with its kernels, and packs its weights on up to
// `threads` threads. A value is on the host if its device's type is "cpu" or open. Any other type
// names a driver. The entry's last `state_count` parameters and results are state.
absl::StatusOr<Emitted> EmitProgram(const ir::Module& module, const Kernels& kernels, int threads,
                                    int state_count = 0);

}  // namespace heddle
