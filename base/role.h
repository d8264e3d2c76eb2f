#pragma once

#include <cstdint>

namespace heddle {

// What an input or output is to the model's caller. Programs know only tensors, so any other value
// crosses their boundary as neighbouring ports, named after the one with the elements:
//
//   "x.present" kPresence, "x" kElements, "x.shapes" kShapes    an optional sequence
//   "x.keys" kKeys, "x" kValues                                 a map
//
// Compiled files store these numbers.
enum class Role : uint8_t {
  kTensor = 0,
  kPresence = 1,  // A bool scalar: whether the value in the next ports exists. If not, it is empty.
  kElements = 2,  // A vector: the elements of a sequence's tensors, end to end.
  kShapes = 3,    // i64[length, highest rank]: the shapes of those tensors.
  kHead = 4,      // A tensor like any other, but an input that weights the gradient of an output.
  kKeys = 5,      // A vector of i64s or strings: the keys of the map, or maps, in the next port.
  kValues = 6,    // A vector with a value for each key, or for a sequence a row for each map.
};

// Fills the end of the row of shapes for a tensor whose rank is not the highest.
inline constexpr int64_t kNoDimension = -1;

}  // namespace heddle
