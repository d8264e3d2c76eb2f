#pragma once

#include <memory>
#include <string_view>

#include "plugins/onnx/model.h"

namespace heddle::onnx_import {

// The schema of an op that ONNX Runtime defines and libonnx therefore lacks, or null. Most are in
// the domain com.microsoft, but it puts two normalisations into every opset of the default domain.
std::shared_ptr<const Schema> ContribSchema(std::string_view op);

}  // namespace heddle::onnx_import
