// The Abseil that this test has for AArch64 predates these macros. This is as much of them as the
// runtime uses.

#pragma once

#include <sstream>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace heddle::compat {

class Failure {
 public:
  explicit Failure(absl::Status status) : status_(std::move(status)) {}

  Failure& SetPrepend() { return *this; }
  Failure& operator<<(const auto& part) {
    prefix_ << part;
    return *this;
  }
  operator absl::Status() const {
    return {status_.code(), prefix_.str().append(status_.message())};
  }

 private:
  absl::Status status_;
  std::ostringstream prefix_;
};

struct ToStatus {
  absl::Status operator&(const Failure& failure) const { return failure; }
};

}  // namespace heddle::compat

#define ABSL_RETURN_IF_ERROR(...)                                  \
  switch (absl::Status outcome = (__VA_ARGS__); int{outcome.ok()}) \
  case 0:                                                          \
    return heddle::compat::ToStatus() & heddle::compat::Failure(outcome)

#define HEDDLE_ASSIGN(outcome, target, value, ...)              \
  auto outcome = (value);                                       \
  if (!(outcome).ok()) {                                        \
    heddle::compat::Failure _((outcome).status());              \
    return absl::Status((__VA_OPT__(__VA_ARGS__, ) void(), _)); \
  }                                                             \
  target = *std::move(outcome)
#define HEDDLE_PASTE(a, b) a##b
#define HEDDLE_JOIN(a, b) HEDDLE_PASTE(a, b)
#define ABSL_ASSIGN_OR_RETURN(...) HEDDLE_ASSIGN(HEDDLE_JOIN(outcome, __LINE__), __VA_ARGS__)
