// The cases that every target must get right. They are plain data; check.h runs one.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heddle::conformance {

// How close a float must be to the interpreter's. Any other type must be equal.
enum class Accuracy : uint8_t {
  kExact,     // The same bits, save that all NaNs are alike.
  kFunction,  // Within a few roundings of the element itself.
  kSum,       // Within a few roundings of the largest element, since terms may cancel.
};

// What the inputs hold, where a run does not say.
enum class Fill : uint8_t {
  kSmall,  // Random floats within 1 of zero, and integers within 9.
  // Every pair of special values in the first two inputs, and then all magnitudes. A narrow type
  // gets every byte in turn.
  kExtreme,
};

// The size at which Fill::kExtreme has covered its pairs. It is a multiple of no vector's length.
inline constexpr int kExtremeCount = 811;

struct Run {
  // The value of each symbol, and the elements of some inputs, repeated as needed: "n=3 %i=0,-1".
  std::string settings;
  // If set, the run must fail with a message in which this regular expression is found.
  std::string error;
  // Whether to put NaN, an infinity or a zero at a few places of the float inputs.
  bool spotted = false;
};

struct Case {
  std::string name;
  // A module in the text IR, in which `random(f32[3,4])` stands for a constant.
  std::string text;
  std::vector<Run> runs = {Run{}};  // In one context, from one compilation.
  Accuracy accuracy = Accuracy::kSum;
  Fill fill = Fill::kSmall;
  std::vector<std::string> wrt;  // If set, the module is first differentiated by these inputs.
};

std::vector<Case> ElementwiseCases();
std::vector<Case> MovementCases();
std::vector<Case> ReductionCases();
std::vector<Case> ContractionCases();
std::vector<Case> AttentionCases();
std::vector<Case> BufferCases();
std::vector<Case> ConvolutionCases();
std::vector<Case> ControlCases();
std::vector<Case> GradientCases();
std::vector<Case> NarrowCases();
std::vector<Case> QuantizedCases();

}  // namespace heddle::conformance
