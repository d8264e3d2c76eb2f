// Converts between the C API's values and the plain forms that heddle/_values.py gives and takes:
//
//   None                       an absent optional
//   a list                     a sequence, or the keys and the values of a map
//   (dtype, shape, elements)   a dense tensor. `dtype` is DLPack's (code, bits), and `elements` is
//                              a buffer, or for strings a list: of str, or what CheckStrings gives.
//   a DLPack capsule           any other library's tensor, as an input
//   an object with __dlpack__  an output on a GPU

#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <forward_list>
#include <span>
#include <vector>

#include "heddle/heddle.h"

namespace heddle::python {

// Views of some values, which must outlive this and stay as they are. Reading them needs no GIL.
class Inputs {
 public:
  explicit Inputs(const nanobind::list& values);

  const std::vector<const DLTensor*>& tensors() const { return tensors_; }

 private:
  // What a DLTensor that is made here points to.
  struct View {
    DLTensor tensor = {.device = {kDLCPU, 0}};
    std::vector<int64_t> shape;
    std::vector<HeddleString> strings;
    std::vector<const DLTensor*> items;
  };

  const DLTensor* Add(nanobind::handle value);

  std::forward_list<View> views_;
  std::vector<const DLTensor*> tensors_;
};

// Takes over the outputs of a run. The result shares their elements, but for strings.
nanobind::list FromOutputs(std::span<DLManagedTensorVersioned* const> outputs);

// Returns `capsule`, or raises BufferError if the tensor in it is not one that Heddle can read.
nanobind::capsule CheckDlpack(const nanobind::capsule& capsule);

// Returns `texts`, in which each str that is not Unicode has become the bytes that it escapes.
// Raises TypeError unless all are str or bytes.
nanobind::list CheckStrings(nanobind::list texts);

// Gives a dense tensor of numbers the methods of the DLPack protocol.
nanobind::object ToDlpack(const nanobind::tuple& dense);

}  // namespace heddle::python
