// Says what a value holds, and how it differs from another.

#pragma once

#include <optional>
#include <string>

#include "base/value.h"

namespace heddle::cli {

// A tensor's type, and then its elements if there are few, and otherwise their least, greatest and
// mean. A sequence has a further line for each of its first few tensors.
std::string Describe(const HostValue& value);

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-5;
};

// Returns nothing if the values match. Types, shapes, integers and strings must be equal. A float
// may be off by `absolute + relative * |expected|`, and NaN matches NaN.
std::optional<std::string> FindMismatch(const HostValue& actual, const HostValue& expected,
                                        const Tolerance& tolerance);

// The norm of the difference, over that of `expected`. For integers and strings it is the share of
// the elements that differ, and it is infinite if types or shapes do.
double Deviation(const HostValue& actual, const HostValue& expected);

}  // namespace heddle::cli
