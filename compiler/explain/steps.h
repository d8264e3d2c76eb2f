// Reads the graph that runs out of a compilation's record, or out of its program alone.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/explain/explanation.h"
#include "compiler/record.h"
#include "ir/device.h"
#include "runtime/format/program.h"

namespace heddle::explain {

// As "cpu:0".
std::string NameOf(const ir::VirtualDevice& device);
std::string NameOf(const runtime::Program& program, runtime::DeviceId id);

std::vector<Step> ListSteps(const CompilationRecord& record, const Dimensions& dimensions);
// These have no types and no control flow. `sizes` are the values of Program::sizes.
std::vector<Step> ListSteps(const runtime::Program& program, std::span<const int64_t> sizes);

}  // namespace heddle::explain
