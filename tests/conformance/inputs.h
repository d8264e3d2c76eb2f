// Makes the tensors that a case runs on. They are the same on every machine.

#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "ir/graph.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {

// Run::settings, taken apart.
struct Settings {
  std::map<std::string, int64_t> sizes;
  std::map<std::string, std::vector<double>> elements;

  static Settings Parse(std::string_view text);
};

// Returns `text` with a constant in the place of each `random(TYPE)`.
std::string ExpandRandomConstants(std::string_view text, std::mt19937_64& random);

// Each tensor lies between bytes that read as NaN, so that using a stray read shows.
std::vector<Tensor> MakeInputs(const ir::Function& function, const Settings& settings, Fill fill,
                               std::mt19937_64& random);

// Makes a few elements of a float tensor special: too few to turn a whole result into NaN.
void Spot(const Tensor& tensor, std::mt19937_64& random);

}  // namespace heddle::conformance
