// Folders in ONNX's test layout:
//
//   model.onnx
//   test_data_set_0/input_0.pb
//   test_data_set_0/output_0.pb
//
// The model may also be `model.hir`, and a tensor may have any extension.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/exec/value_ports.h"

namespace heddle {

bool IsFolder(const std::string& path);

absl::StatusOr<std::string> FindModel(const std::string& folder);

// The paths of the data sets, by number.
absl::StatusOr<std::vector<std::string>> FindDataSets(const std::string& folder);

// The file of each of `values`, where `role` is "input" or "output". Fails if the data set has one
// too many, or lacks one of the first `required`. A later one that it lacks is empty.
absl::StatusOr<std::vector<std::string>> FindValues(const std::string& data_set,
                                                    std::string_view role,
                                                    std::span<const runtime::ValuePorts> values,
                                                    size_t required);

}  // namespace heddle
