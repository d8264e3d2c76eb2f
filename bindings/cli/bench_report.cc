#include "bindings/cli/bench_report.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/byte_count.h"
#include "nlohmann/json.hpp"

namespace heddle::cli {
namespace {

// One launch's part in an average run.
struct Row {
  const runtime::LaunchProfile* launch;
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
    rows.push_back({&launch, launch.seconds * 1e3 / static_cast<double>(runs),
                    ratio(launch.seconds, total_seconds),
                    ratio(launch.flops, launch.seconds) / 1e9});
  }
  return rows;
}

// Keeps the end of `text`, which tells the nodes of one layer apart, and no part of a character.
std::string Tail(const std::string& text, size_t width) {
  if (text.size() <= width) return text;
  size_t start = text.size() - (width - 3);
  while (start < text.size() && (text[start] & 0xC0) == 0x80) ++start;
  return "..." + text.substr(start);
}

// As many of a kernel's nodes as fit, and the count of the others.
std::string ListNodes(const std::string& label, size_t width) {
  if (label.size() <= width) return label;
  const std::vector<std::string> nodes = absl::StrSplit(label, ", ");
  const auto rest = [&](size_t shown) {
    return shown == nodes.size() ? "" : absl::StrCat(" +", nodes.size() - shown);
  };
  std::string list = Tail(nodes[0], width - rest(1).size());
  size_t shown = 1;
  while (shown < nodes.size() &&
         list.size() + 2 + nodes[shown].size() + rest(shown + 1).size() <= width) {
    list += ", " + nodes[shown++];
  }
  return list + rest(shown);
}

std::string ProfileText(std::vector<Row> rows, size_t columns) {
  constexpr size_t kKernelWidth = 16;
  constexpr size_t kLeastNodesWidth = 16;
  std::ranges::stable_sort(rows, std::greater(), &Row::ms);
  std::string out = absl::StrFormat("%9s %6s %8s  %-*s nodes\n", "ms", "share", "GFLOP/s",
                                    kKernelWidth, "kernel");
  for (const Row& row : rows) {
    const std::string start = absl::StrFormat("%9.3f %5.1f%% %8.1f  %-*s ", row.ms, row.share * 100,
                                              row.gflops_per_second, kKernelWidth,
                                              Tail(row.launch->kernel, kKernelWidth));
    const size_t width = std::max(columns, start.size() + kLeastNodesWidth) - start.size();
    absl::StrAppend(&out, start, ListNodes(row.launch->label, width), "\n");
  }
  return out + "\n";
}

double Median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace

std::string ToText(const BenchReport& report, size_t columns) {
  std::string out;
  if (report.profile) out = ProfileText(Rows(*report.profile, report.run_ms.size()), columns);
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
          {"kernel", row.launch->kernel},
          {"nodes", std::vector<std::string>(absl::StrSplit(row.launch->label, ", "))},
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
