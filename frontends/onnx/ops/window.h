// The attributes that convolutions and pools share.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/common/window.h"
#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// Reads a list of `count` integers that are at least `minimum`, which is also their default.
absl::StatusOr<Ints> ReadWindowList(NodeContext& c, std::string_view name, int count,
                                    int64_t minimum);

// Reads the strides, dilations and padding of a window of this size.
absl::StatusOr<Window> ReadWindow(NodeContext& c, Shape size);

// The defaults of the attributes that ReadWindow reads, and `more`, for the schema of a contrib op.
Attributes WindowAttributes(Attributes more);

}  // namespace heddle::frontend::onnx_import
