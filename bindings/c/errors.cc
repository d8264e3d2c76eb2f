#include "bindings/c/errors.h"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <new>

namespace heddle::c_api {
namespace {

// For when not even an error can be allocated.
HeddleError out_of_memory = {kHeddleExhausted, "out of memory"};

HeddleErrorCode ToErrorCode(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kAlreadyExists:
      return kHeddleInvalidArgument;
    case absl::StatusCode::kNotFound:
      return kHeddleNotFound;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kUnimplemented:
      return kHeddleUnsupported;
    case absl::StatusCode::kDataLoss:
      return kHeddleDamaged;
    case absl::StatusCode::kResourceExhausted:
      return kHeddleExhausted;
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnavailable:
      return kHeddleSystem;
    case absl::StatusCode::kCancelled:
      return kHeddleCancelled;
    default:
      return kHeddleInternal;
  }
}

// The message follows the struct in one block.
HeddleError* NewError(HeddleErrorCode code, std::string_view message) {
  auto* error = static_cast<HeddleError*>(std::calloc(1, sizeof(HeddleError) + message.size() + 1));
  if (error == nullptr) return &out_of_memory;
  char* const text = reinterpret_cast<char*>(error + 1);
  // A model's names may hold any byte, and a zero would hide the rest of the message.
  std::ranges::replace_copy(message, text, '\0', '?');
  *error = {code, text};
  return error;
}

}  // namespace

HeddleError* Guard(absl::FunctionRef<absl::Status()> body) noexcept try {
  const absl::Status status = body();
  return status.ok() ? nullptr : NewError(ToErrorCode(status.code()), status.message());
} catch (const std::bad_alloc&) {
  return &out_of_memory;
} catch (const std::exception& error) {
  return NewError(kHeddleInternal, error.what());
} catch (...) {
  return NewError(kHeddleInternal, "a plugin threw an exception of an unknown type");
}

absl::Status CheckNotNull(std::initializer_list<Argument> arguments) {
  for (const auto& [name, pointer, count] : arguments) {
    if (pointer == nullptr && count > 0) return Invalid("the argument `", name, "` is null");
  }
  return absl::OkStatus();
}

absl::StatusOr<char*> CopyForCaller(std::span<const std::string_view> pieces) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  auto* const copy = static_cast<char*>(std::malloc(size + 1));
  if (copy == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", size, " bytes"));
  }
  char* end = copy;
  for (const std::string_view piece : pieces) end = std::ranges::copy(piece, end).out;
  *end = '\0';
  return copy;
}

}  // namespace heddle::c_api

void heddle_free(void* memory) {
  if (memory != &heddle::c_api::out_of_memory) std::free(memory);
}
