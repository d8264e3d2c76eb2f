#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"
#include "compiler/explain/render.h"

namespace heddle::explain {
namespace {

using Row = std::vector<std::string>;

// A longer cell pushes only its own row out of line.
constexpr size_t kWidestColumn = 64;

// Keeps a name on its line, and from steering the terminal.
std::string Printable(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&out, "\\x%02x", c);
    } else {
      out += c;
    }
  }
  return out;
}

// The first row is the heading.
std::string Table(std::string_view title, std::vector<Row> rows) {
  if (rows.size() == 1) return absl::StrCat(title, ": none\n\n");
  std::vector<size_t> widths(rows[0].size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      if (row[i].size() <= kWidestColumn) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string out = absl::StrCat(title, "\n");
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0) absl::StrAppendFormat(&out, "  %-*s", widths[i], row[i]);
    }
    absl::StripTrailingAsciiWhitespace(&out);
    out += "\n";
  }
  return out + "\n";
}

std::string Devices(const Explanation& explanation) {
  std::vector<Row> rows = {{"device", "kernels", "weights", "arena", "capacity", "target"}};
  for (const DeviceUsage& device : explanation.devices) {
    const auto kernels = std::ranges::count_if(explanation.steps, [&](const Step& step) {
      return step.is_launched() && step.device == device.name;
    });
    rows.push_back({device.name, absl::StrCat(kernels), FormatBytes(device.weight_bytes),
                    FormatBytes(device.arena_bytes),
                    device.capacity_bytes ? FormatBytes(*device.capacity_bytes) : "-",
                    device.target});
  }
  return Table("Devices", std::move(rows));
}

std::string Kernels(const Explanation& explanation) {
  std::vector<Row> rows = {{"device", "", "result", "nodes"}};
  for (const Step& step : explanation.steps) {
    if (!step.is_launched()) continue;
    if (step.ms) rows[0][1] = "ms";
    rows.push_back({step.device, step.ms ? absl::StrFormat("%.3f", *step.ms) : "",
                    step.type.empty() ? FormatBytes(step.bytes) : step.type,
                    step.nodes.empty() ? step.name : absl::StrJoin(step.nodes, ", ")});
  }
  return Table("Kernels", std::move(rows));
}

std::string Copies(const Explanation& explanation) {
  std::vector<Row> rows = {{"from", "to", "size", "value"}};
  for (const Step& step : explanation.steps) {
    if (!step.between_nodes) continue;
    rows.push_back({step.from, step.device, FormatBytes(step.bytes), step.name});
  }
  return Table("Copies between nodes", std::move(rows));
}

std::string Nodes(const Explanation& explanation) {
  std::vector<Row> rows = {{"node", "device", "reason"}};
  for (const Node& node : explanation.nodes) rows.push_back({node.name, node.device, node.reason});
  return Table("Nodes", std::move(rows));
}

}  // namespace

std::string ToText(const Explanation& explanation) {
  // The short parts come last, where a terminal still shows them.
  std::string out =
      Nodes(explanation) + Kernels(explanation) + Copies(explanation) + Devices(explanation);
  for (const std::string& note : explanation.notes) absl::StrAppend(&out, Printable(note), "\n");
  absl::StripTrailingAsciiWhitespace(&out);
  return out + "\n";
}

}  // namespace heddle::explain
