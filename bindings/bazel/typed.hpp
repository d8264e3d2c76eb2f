// The inputs and outputs of the headers that `heddle_model` generates. With these, a wrong element
// type or rank does not compile.

#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "heddle/heddle.hpp"

namespace heddle {
inline namespace v1 {

// A dimension is -1 if it varies.
template <typename T, int64_t... dims>
class TypedInput : public Input {
 public:
  template <size_t rank>
  TypedInput(const T* data, const int64_t (&shape)[rank]) : Input(data, {shape, shape + rank}) {
    static_assert(rank == sizeof...(dims), "this input has another rank");
  }

  TypedInput(const T* data) : Input(data, {dims...}) {
    static_assert(((dims >= 0) && ...), "this input's shape varies, so give it");
  }

  // These two are checked when the model runs.
  TypedInput(const DLTensor& tensor) : Input(tensor) {}
  TypedInput(const Output& output) : Input(output) {}
};

template <typename T>
class TypedOutput : public Output {
 public:
  TypedOutput(Output output) : Output(std::move(output)) {}

  T* data() const { return Output::data<T>(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](size_t index) const { return data()[index]; }
};

}  // namespace v1
}  // namespace heddle
