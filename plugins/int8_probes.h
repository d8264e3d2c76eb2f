// How the compiler and the command line look inside a model that --precision int8 quantises. These
// are options of the pass `precision`, and the names that it gives.

#pragma once

#include <string_view>

namespace heddle::int8 {

inline constexpr char kProbe[] = "int8-probe";
// Leaves the model in float, and adds an output for each layer, with the peaks of its input.
inline constexpr char kMeasure[] = "measure";
// Gives each layer a replaceable bool, which says whether to quantise it. All start false.
inline constexpr char kSwitch[] = "switch";
// Goes ahead of a layer's name, in the names of those outputs and weights.
inline constexpr std::string_view kPrefix = "int8:";

// The greatest of what kMeasure gave, as LAYER=NUMBER,NUMBER,...
inline constexpr char kPeaks[] = "int8-peaks";

}  // namespace heddle::int8
