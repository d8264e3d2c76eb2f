#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/exec/context.h"

namespace heddle::cli {

struct BenchReport {
  int threads = 1;
  double compile_ms = 0;
  double peak_rss_mb = 0;
  std::vector<double> run_ms;      // Sorted, and not empty.
  runtime::Traffic::Total copied;  // Between nodes, in one run.
  // Totals over as many further runs, if they were asked for.
  std::optional<std::vector<runtime::LaunchProfile>> profile;
};

// The profile has the slowest kernels first, in lines of up to `columns` characters.
std::string ToText(const BenchReport& report, size_t columns);
std::string ToJson(const BenchReport& report);

}  // namespace heddle::cli
