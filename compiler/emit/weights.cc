#include "compiler/emit/weights.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "ir/analysis/evaluate.h"
#include "ir/progress.h"
#include "runtime/host/thread_pool.h"

namespace heddle {

int Weights::Add(const Tensor& tensor, const te::Program* packing) {
  const auto [it, fresh] =
      indices_.try_emplace({tensor.data(), tensor.bytes(), packing}, entries_.size());
  if (fresh) {
    int64_t bytes = tensor.bytes();
    if (packing) {
      const te::Tensor& packed = packing->outputs[0];
      bytes = ByteSize(packed.dtype(), ir::Product(packed.shape()).AsInt().value());
    }
    entries_.push_back({tensor, packing, bytes});
  }
  return it->second;
}

int Weights::AddUnshared(const Tensor& tensor) {
  entries_.push_back({tensor, nullptr, tensor.bytes()});
  return static_cast<int>(entries_.size()) - 1;
}

absl::StatusOr<std::vector<runtime::Constant>> Weights::Build(int threads) const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += RoundUpToCacheLine(entry.bytes);
  ABSL_ASSIGN_OR_RETURN(const Storage block, AllocateStorage(total));
  std::vector<runtime::Constant> constants;
  for (std::byte* next = block.get(); const Entry& entry : entries_) {
    constants.push_back({Storage(block, next), entry.bytes});
    next += RoundUpToCacheLine(entry.bytes);
  }

  std::vector<absl::Status> statuses(entries_.size());
  const auto build = [&](int64_t i) {
    const auto& [tensor, packing, bytes] = entries_[i];
    if (packing) {
      statuses[i] = te::Evaluate(*packing, std::array<const void*, 1>{tensor.data()},
                                 std::array<void*, 1>{constants[i].storage.get()}, {});
    } else {
      std::copy_n(tensor.data(), bytes, constants[i].storage.get());
    }
  };
  ABSL_RETURN_IF_ERROR(ir::InParts(std::ssize(entries_), [&](ir::RunPart run) {
    runtime::ThreadPool(threads).ParallelFor(std::ssize(entries_),
                                             [&](int64_t begin, int64_t end, int) {
                                               for (int64_t i = begin; i < end; ++i)
                                                 run([&] { build(i); });
                                             });
  }));
  for (const absl::Status& status : statuses) ABSL_RETURN_IF_ERROR(status);
  return constants;
}

}  // namespace heddle
