#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/plugin_set.h"
#include "runtime/exec/dispatcher.h"

namespace heddle {

// Runs a model that was compiled with int8::kMeasure on each data set of `folder`, and returns the
// values for int8::kPeaks.
absl::StatusOr<std::vector<std::string>> MeasurePeaks(runtime::Dispatcher& model,
                                                      const std::string& folder,
                                                      LazyPlugins& plugins);

}  // namespace heddle
