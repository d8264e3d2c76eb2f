#include "bindings/cli/bench_report.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/byte_count.h"
#include "nlohmann/json.hpp"

namespace heddle::cli {
namespace {

// One launch's part in an average run.
struct Row {
  const runtime::LaunchProfile& launch;
  double ms;
  double share;
  double gflops_per_second;
};

std::vector<Row> Rows(const std::vector<runtime::LaunchProfile>& profile, size_t runs) {
  const auto ratio = [](double a, double b) { return b > 0 ? a / b : 0; };
  double total_seconds = 0;
  for (const runtime::LaunchProfile& launch : profile) total_seconds += launch.seconds;
  std::vector<Row> rows;
  rows.reserve(profile.size());
  for (const runtime::LaunchProfile& launch : profile) {
    rows.push_back({launch, launch.seconds * 1e3 / static_cast<double>(runs),
                    ratio(launch.seconds, total_seconds),
                    ratio(launch.flops, launch.seconds) / 1e9});
  }
  return rows;
}

double Median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace

std::string ToText(const BenchReport& report) {
  std::string out;
  if (report.profile) {
    absl::StrAppendFormat(&out, "%10s %7s %9s  %-24s %s\n", "ms", "share", "GFLOP/s", "kernel",
                          "nodes");
    for (const Row& row : Rows(*report.profile, report.run_ms.size())) {
      absl::StrAppendFormat(&out, "%10.3f %6.1f%% %9.1f  %-24s %s\n", row.ms, row.share * 100,
                            row.gflops_per_second, row.launch.kernel, row.launch.label);
    }
    out += "\n";
  }
  absl::StrAppendFormat(&out, "median    %.3f ms (min %.3f, max %.3f; runs: %d, threads: %d)\n",
                        Median(report.run_ms), report.run_ms.front(), report.run_ms.back(),
                        report.run_ms.size(), report.threads);
  if (report.copied.copies > 0) {
    absl::StrAppendFormat(&out, "copies    %d between nodes, of %s in all\n", report.copied.copies,
                          FormatBytes(report.copied.bytes));
  }
  absl::StrAppendFormat(&out, "compile   %.0f ms\n", report.compile_ms);
  absl::StrAppendFormat(&out, "peak RSS  %.0f MiB\n", report.peak_rss_mb);
  return out;
}

std::string ToJson(const BenchReport& report) {
  using Json = nlohmann::ordered_json;
  Json json = {
      {"median_ms", Median(report.run_ms)},  {"min_ms", report.run_ms.front()},
      {"max_ms", report.run_ms.back()},      {"compile_ms", report.compile_ms},
      {"peak_rss_mb", report.peak_rss_mb},   {"runs", report.run_ms.size()},
      {"threads", report.threads},           {"copies", report.copied.copies},
      {"copied_bytes", report.copied.bytes},
  };
  if (report.profile) {
    Json& rows = json["profile"] = Json::array();
    for (const Row& row : Rows(*report.profile, report.run_ms.size())) {
      rows.push_back({
          {"kernel", row.launch.kernel},
          {"nodes", std::vector<std::string>(absl::StrSplit(row.launch.label, ", "))},
          {"ms", row.ms},
          {"share", row.share},
          {"gflops_per_s", row.gflops_per_second},
      });
    }
  }
  // A node's name may be any bytes, and JSON is UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace heddle::cli
