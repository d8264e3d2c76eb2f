// A tensor holds a string as a handle, so kernels move and compare strings as they do integers. A
// handle means something only beside the table that gave it.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace heddle {

// Interns texts. The empty one always has the handle 0.
//
// Adding the same texts in the same order gives the same handles in every process and release, so
// constants need no relocation. A handle is the text's hash, unless an earlier text has taken that.
class StringTable {
 public:
  StringTable() = default;
  // This table also knows the texts of `base`, which must outlive it and stay as it is.
  explicit StringTable(const StringTable* base) : base_(base) {}

  // Returns the handle of `text`, which no other text has.
  int64_t Add(std::string_view text);

  // Fails if `handle` is unknown. The text lasts as long as the table.
  absl::StatusOr<std::string_view> Find(int64_t handle) const;

  // Adds the texts that `tensor` has in `from`, and returns it with this table's handles. A tensor
  // of numbers is returned as it is.
  absl::StatusOr<Tensor> Import(const Tensor& tensor, const StringTable& from);

  // Its own, in the order in which they were added.
  std::vector<std::string> texts() const;
  // Whether any of their handles depends on that order.
  bool has_collisions() const { return !displaced_.empty(); }

  // Forgets its own texts.
  void Clear();

 private:
  const std::string_view* TextOf(int64_t handle) const;
  // Returns a copy that never moves.
  std::string_view Keep(std::string_view text);

  const StringTable* base_ = nullptr;
  absl::flat_hash_map<int64_t, std::string_view> texts_;
  // Texts lie end to end in these. A copy of the table shares them, and then neither adds to them.
  std::vector<std::shared_ptr<std::vector<char>>> blocks_;
  std::vector<int64_t> order_;
  // The handles of the texts whose hashes were taken, by a hash of theirs that nobody can predict.
  absl::node_hash_map<std::string, int64_t> displaced_;
  int64_t next_spare_ = 1;
};

}  // namespace heddle
