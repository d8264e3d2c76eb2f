// The importer's limits on what a small file may grow into. docs/limits.md lists them for users.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace heddle::frontend {

// An amount that one import may use up.
class Budget {
 public:
  // `what` is a literal that ends the sentence "the model needs more than 100 ...".
  Budget(int64_t limit, std::string_view what) : limit_(limit), what_(what) {}

  int64_t spent() const { return spent_; }

  absl::Status Spend(int64_t amount) {
    if (amount > limit_ - spent_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the model needs more than ", limit_, " ", what_, ", which is the limit"));
    }
    spent_ += amount;
    return absl::OkStatus();
  }

 private:
  int64_t limit_;
  std::string_view what_;
  int64_t spent_ = 0;
};

// For the tensors that are built from less, such as dense ones from sparse ones.
inline constexpr int64_t kMaxBuiltBytes = int64_t{1} << 30;

}  // namespace heddle::frontend
