// How tensors pass between a test and the program that it runs under emulation.

#pragma once

#include <istream>
#include <ostream>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace heddle::aarch64 {

inline void WriteTensors(std::span<const Tensor> tensors, std::ostream& out) {
  for (const Tensor& tensor : tensors) {
    out << static_cast<int>(tensor.dtype()) << " " << tensor.shape().size();
    for (const int64_t extent : tensor.shape()) out << " " << extent;
    out.put('\n').write(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
  }
}

inline std::vector<Tensor> ReadTensors(std::istream& in) {
  std::vector<Tensor> tensors;
  for (int dtype = 0, rank = 0; in >> dtype >> rank;) {
    std::vector<int64_t> shape(rank);
    for (int64_t& extent : shape) in >> extent;
    const Tensor& tensor =
        tensors.emplace_back(Tensor::Allocate(static_cast<DType>(dtype), shape).value());
    in.ignore().read(reinterpret_cast<char*>(tensor.data()), tensor.bytes());
  }
  return tensors;
}

}  // namespace heddle::aarch64
