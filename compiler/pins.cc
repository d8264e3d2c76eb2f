#include "compiler/pins.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/invalid.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"

namespace heddle {
namespace {

absl::Status NoMatch(const Pin& pin, std::span<const std::string> source_nodes) {
  constexpr size_t kExamples = 3;
  const auto examples = source_nodes.first(std::min(source_nodes.size(), kExamples));
  return Invalid("--place: no node's name matches \"", pin.glob, "\". ",
                 examples.empty()
                     ? "The model names no node."
                     : absl::StrCat("`heddle explain` lists the names, which start with \"",
                                    absl::StrJoin(examples, "\", \""), "\"."));
}

void Attach(const PinsByNode& pins, const Pin* outer, ir::Block& block) {
  for (ir::Node& node : block.nodes) {
    // Each device gets its own constants, and a call's results are where its callee's are.
    if (node.op == &ir::ops::kConstant || node.op == &ir::ops::kCall) continue;
    const Pin* pin = nullptr;
    for (const std::string& source : node.sources) {
      const auto match = pins.find(source);
      if (match != pins.end() && (!pin || match->second > pin)) pin = match->second;
    }
    if (!pin) pin = outer;
    if (pin) {
      for (ir::Value* result : node.Results()) result->device = pin->device;
    }
    if (ir::IsLowerable(node)) continue;
    for (ir::Block& inner : node.blocks) Attach(pins, pin, inner);
  }
}

}  // namespace

absl::StatusOr<PinsByNode> MatchPins(std::span<const Pin> pins,
                                     std::span<const std::string> source_nodes) {
  PinsByNode matches;
  for (const Pin& pin : pins) {
    bool matched = false;
    for (const std::string& name : source_nodes) {
      if (name != pin.glob && fnmatch(pin.glob.c_str(), name.c_str(), 0) != 0) continue;
      matches[name] = &pin;
      matched = true;
    }
    if (!matched) return NoMatch(pin, source_nodes);
  }
  return matches;
}

void AttachPins(const PinsByNode& pins, ir::Module& module) {
  for (ir::Function& function : module.functions) Attach(pins, nullptr, function.body);
}

}  // namespace heddle
