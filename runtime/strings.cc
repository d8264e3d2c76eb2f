#include "runtime/strings.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace heddle {

int64_t StringHandle(std::string_view text) {
  // 64-bit FNV-1a, less the empty string's. A library's hash may change between releases.
  constexpr uint64_t kBasis = 0xcbf29ce484222325;
  constexpr uint64_t kPrime = 0x100000001b3;
  uint64_t hash = kBasis;
  for (const unsigned char byte : text) hash = (hash ^ byte) * kPrime;
  return static_cast<int64_t>(hash - kBasis);
}

const std::string* StringTable::Lookup(int64_t handle) const {
  if (const auto it = texts_.find(handle); it != texts_.end()) return &it->second;
  return base_ ? base_->Lookup(handle) : nullptr;
}

absl::StatusOr<int64_t> StringTable::Add(std::string_view text) {
  const int64_t handle = StringHandle(text);
  std::string_view known;
  if (handle != 0) {
    const std::string* found = Lookup(handle);
    known = found ? *found : texts_.emplace(handle, text).first->second;
  }
  if (known == text) return handle;
  return absl::InvalidArgumentError(
      absl::StrCat("the strings \"", absl::Utf8SafeCEscape(known), "\" and \"",
                   absl::Utf8SafeCEscape(text), "\" have the same hash, so a run cannot use both"));
}

absl::StatusOr<std::string_view> StringTable::Find(int64_t handle) const {
  if (handle == 0) return "";
  if (const std::string* text = Lookup(handle)) return *text;
  return absl::InvalidArgumentError("a string handle has no text");
}

}  // namespace heddle
