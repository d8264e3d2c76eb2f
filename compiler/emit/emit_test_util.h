// Runs IR whose devices are planned by hand, with no pass between the text and the emitter.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/exec/context.h"
#include "runtime/exec/executable.h"
#include "runtime/format/program.h"

namespace heddle {

// In `text`, "@host", "@gpu0" and "@gpu1" stand for devices, the last two of the fake driver. A
// node on those must be `add(%x, %x)` of floats, which is all that its kernel does.
runtime::Program ProgramOf(std::string_view text, const std::string& host_target = "interpreter");

// The results of a run that must succeed.
std::vector<Tensor> RunOn(runtime::Context& context, const std::vector<Tensor>& inputs);

Tensor Vector(const std::vector<double>& values);
Tensor Integer(int64_t value);

}  // namespace heddle
