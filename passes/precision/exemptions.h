#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "base/invalid.h"
#include "ir/graph.h"

namespace heddle::passes {

// The nodes that --keep-float names, as a shell's pattern or letter for letter.
class Exemptions {
 public:
  explicit Exemptions(std::span<const std::string> globs) : globs_(globs) {}

  bool Has(const ir::Node& node) const {
    return std::ranges::any_of(globs_, [&](const std::string& glob) { return Names(glob, node); });
  }

  absl::Status CheckAllMatch(const ir::Module& module) const {
    for (const std::string& glob : globs_) {
      bool matches = false;
      for (const ir::Function& function : module.functions)
        ir::Walk(function.body, [&](const ir::Node& node) { matches |= Names(glob, node); });
      if (!matches) {
        return Invalid("--keep-float: no node's name matches \"", glob,
                       "\". `heddle explain` lists the names.");
      }
    }
    return absl::OkStatus();
  }

 private:
  static bool Names(const std::string& glob, const ir::Node& node) {
    return std::ranges::any_of(node.sources, [&](const std::string& name) {
      return name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    });
  }

  std::span<const std::string> globs_;
};

}  // namespace heddle::passes
