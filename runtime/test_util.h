// Helpers for the runtime's tests.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "base/test_files.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

Tensor Floats(std::vector<int64_t> shape, const std::vector<double>& values);

// Each appends to one of the program's tables and returns the new index.
SizeId AddConstantSize(Program& program, int64_t value);
SizeId AddSize(Program& program, Size::Kind kind, SizeId a = 0, SizeId b = 0);
BufferId AddBuffer(Program& program, const Buffer& buffer);
BufferId AddInput(Program& program, std::string name, DType dtype, std::vector<NamedSize> shape);

// Returns a program from "x" to "y", both f32[n], that launches `kernel` twice, by way of the
// arena. The kernel gets a source and a destination, and one task per element.
Program ApplyTwice(Kernel kernel);

}  // namespace heddle::runtime
