#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle {

// What a compilation knew that its program does not say.
struct CompilationRecord {
  ir::Module module;  // After the last pass.
  // The indices of the instructions that launch each of its nodes.
  absl::flat_hash_map<const ir::Node*, std::vector<int32_t>> launches;
  std::vector<std::string> source_nodes;
  // These are as in PassContext.
  std::vector<AvailableDevice> devices;
  std::map<std::string, Decision> decisions;
};

}  // namespace heddle
