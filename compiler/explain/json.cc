// The JSON form, and the page, which draws itself from that and the steps. Those follow the
// compiler's insides, so they are no part of the JSON that scripts rely on.

#include "nlohmann/json.hpp"

#include <array>

#include "absl/strings/str_replace.h"
#include "compiler/explain/page.h"
#include "compiler/explain/render.h"

namespace heddle::explain {
namespace {

using Json = nlohmann::ordered_json;

// In the order of Step::Kind.
constexpr auto kKindNames =
    std::to_array<const char*>({"input", "kernel", "host_call", "copy", "other", "output"});

Json JsonOf(const Step& step) {
  Json json = {{"kind", kKindNames[static_cast<size_t>(step.kind)]},
               {"name", step.name},
               {"device", step.device},
               {"nodes", step.nodes},
               {"reads", step.reads},
               {"depth", step.depth},
               {"type", step.type},
               {"bytes", step.bytes},
               {"weight_bytes", step.weight_bytes}};
  if (step.kind == Step::Kind::kCopy) json["from"] = step.from;
  if (step.between_nodes) json["between_nodes"] = true;
  if (step.ms) json["ms"] = *step.ms;
  return json;
}

Json JsonOf(const Explanation& explanation) {
  Json json;
  for (const char* list : {"devices", "nodes", "copies", "kernels"}) json[list] = Json::array();
  json["notes"] = explanation.notes;
  for (const DeviceUsage& device : explanation.devices) {
    Json entry = {{"name", device.name},
                  {"target", device.target},
                  {"weight_bytes", device.weight_bytes},
                  {"arena_bytes", device.arena_bytes}};
    if (device.capacity_bytes) entry["capacity_bytes"] = *device.capacity_bytes;
    json["devices"].push_back(std::move(entry));
  }
  for (const Node& node : explanation.nodes) {
    json["nodes"].push_back(
        {{"name", node.name}, {"device", node.device}, {"reason", node.reason}});
  }
  for (const Step& step : explanation.steps) {
    if (step.between_nodes) {
      json["copies"].push_back(
          {{"value", step.name}, {"from", step.from}, {"to", step.device}, {"bytes", step.bytes}});
    } else if (step.is_launched()) {
      Json kernel = {{"nodes", step.nodes},
                     {"device", step.device},
                     {"result_bytes", step.bytes},
                     {"weight_bytes", step.weight_bytes}};
      if (step.ms) kernel["ms"] = *step.ms;
      json["kernels"].push_back(std::move(kernel));
    }
  }
  return json;
}

// A name may be any bytes, and JSON is UTF-8.
std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace

std::string ToJson(const Explanation& explanation) { return Dump(JsonOf(explanation), 2) + "\n"; }

std::string ToHtml(const Explanation& explanation, std::string_view title) {
  Json json = JsonOf(explanation);
  json["title"] = std::string(title);
  json["steps"] = Json::array();
  for (const Step& step : explanation.steps) json["steps"].push_back(JsonOf(step));
  for (size_t i = 0; const Node& node : explanation.nodes) json["nodes"][i++]["steps"] = node.steps;
  // Within a script, only a "<" can start markup. In JSON it occurs only in strings.
  const std::string data = absl::StrReplaceAll(Dump(json, -1), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageHtml,
                             {{"/*style*/", kPageCss}, {"/*data*/", data}, {"/*code*/", kPageJs}});
}

}  // namespace heddle::explain
