#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heddle::passes {

// Both lists are of devices in the text form.
struct RandomAnnotations {
  std::vector<std::string> devices;
  std::vector<std::string> kernel_scopes;  // Each gives only a scope.
};

struct RandomProgram {
  // Its entry takes two f32[4] and returns two. Every target rounds its arithmetic alike.
  std::string text;
  std::vector<std::string> sources;  // Of the nodes that compute.
};

// Makes a module with nested branches, loops and calls. What it computes depends on `seed` alone.
// If there are `annotations`, it uses those devices in every way there is, without a clash.
RandomProgram MakeRandomProgram(uint32_t seed, const RandomAnnotations& annotations = {});

}  // namespace heddle::passes
