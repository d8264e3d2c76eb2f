// What stands between the C API's callers and the C++ behind it.

#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/invalid.h"
#include "heddle/heddle.h"

namespace heddle::c_api {

// Runs the body of a C function, and returns its status or its exception as an error.
HeddleError* Guard(absl::FunctionRef<absl::Status()> body) noexcept;

struct Argument {
  const char* name;
  const void* pointer;
  size_t count = 1;  // An empty array may be null.
};
absl::Status CheckNotNull(std::initializer_list<Argument> arguments);

// Nulls a result, as an error must leave it.
template <typename T>
void Clear(T* result) {
  if (result != nullptr) *result = {};
}

// Returns `pieces` end to end and then a zero byte, for heddle_free.
absl::StatusOr<char*> CopyForCaller(std::span<const std::string_view> pieces);

}  // namespace heddle::c_api
