// Which memory a planned value is in.

#pragma once

#include "ir/device.h"
#include "ir/graph.h"

namespace heddle {

inline bool IsOnHost(const ir::VirtualDevice& device) {
  return device.type.value_or("cpu") == "cpu";
}

// Whether the results of `node` are its operands under other names. That is so for an annotation,
// and for a copy between devices that share their memory.
bool IsAlias(const ir::Node& node);

// The value that `value` is another name for, or else itself.
const ir::Value* Origin(const ir::Value* value);

}  // namespace heddle
