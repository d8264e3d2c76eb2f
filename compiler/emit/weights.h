#pragma once

#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "ir/te.h"
#include "runtime/format/program.h"

namespace heddle {

// Gathers a program's constants, each as it is stored or as a kernel wants it packed.
class Weights {
 public:
  // Returns the index of `tensor`, rearranged by `packing` unless that is null. The packing must
  // outlive this object.
  int Add(const Tensor& tensor, const te::Program* packing = nullptr);
  // Returns an index that no other use of `tensor` gets, so that it can be replaced alone.
  int AddUnshared(const Tensor& tensor);
  int64_t bytes(int index) const { return entries_[index].bytes; }

  // Lays the constants end to end in one block of memory, as they are in a compiled file.
  absl::StatusOr<std::vector<runtime::Constant>> Build(int threads) const;

 private:
  struct Entry {
    Tensor tensor;
    const te::Program* packing;
    int64_t bytes;
  };

  std::vector<Entry> entries_;
  absl::flat_hash_map<std::tuple<const void*, int64_t, const te::Program*>, int> indices_;
};

}  // namespace heddle
