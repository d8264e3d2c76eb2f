#include "base/strings.h"

#include <algorithm>
#include <span>

#include "absl/status/status_macros.h"

namespace heddle {
namespace {

// 64-bit FNV-1a, less the empty string's. A library's hash may change between releases.
int64_t StableHash(std::string_view text) {
  constexpr uint64_t kBasis = 0xcbf29ce484222325;
  constexpr uint64_t kPrime = 0x100000001b3;
  uint64_t hash = kBasis;
  for (const unsigned char byte : text) hash = (hash ^ byte) * kPrime;
  return static_cast<int64_t>(hash - kBasis);
}

}  // namespace

std::string_view StringTable::Keep(std::string_view text) {
  constexpr size_t kLargestBlock = 64 << 10;
  if (blocks_.empty() || blocks_.back().use_count() > 1 ||
      blocks_.back()->capacity() - blocks_.back()->size() < text.size()) {
    const size_t room = std::min(16 * order_.size(), kLargestBlock);
    blocks_.emplace_back(std::make_shared<std::vector<char>>())->reserve(room + text.size());
  }
  std::vector<char>& block = *blocks_.back();
  return {&*block.insert(block.end(), text.begin(), text.end()), text.size()};
}

const std::string_view* StringTable::TextOf(int64_t handle) const {
  if (const auto it = texts_.find(handle); it != texts_.end()) return &it->second;
  return base_ ? base_->TextOf(handle) : nullptr;
}

int64_t StringTable::Add(std::string_view text) {
  if (text.empty()) return 0;
  int64_t handle = StableHash(text);
  const std::string_view* holder = TextOf(handle);
  if (holder != nullptr && *holder == text) return handle;
  if (holder != nullptr || handle == 0) {
    for (const StringTable* table = this; table != nullptr; table = table->base_) {
      const auto known = table->displaced_.find(text);
      if (known != table->displaced_.end()) return known->second;
    }
    while (TextOf(next_spare_) != nullptr) ++next_spare_;
    handle = displaced_[text] = next_spare_;
  }
  texts_.emplace(handle, Keep(text));
  order_.push_back(handle);
  return handle;
}

absl::StatusOr<std::string_view> StringTable::Find(int64_t handle) const {
  if (handle == 0) return "";
  if (const std::string_view* text = TextOf(handle)) return *text;
  return absl::InvalidArgumentError("a string handle has no text");
}

absl::StatusOr<Tensor> StringTable::Import(const Tensor& tensor, const StringTable& from) {
  if (tensor.dtype() != DType::kString) return tensor;
  ABSL_ASSIGN_OR_RETURN(Tensor imported, Tensor::Allocate(DType::kString, tensor.shape()));
  const std::span handles(reinterpret_cast<const int64_t*>(tensor.data()), tensor.size());
  for (auto* next = reinterpret_cast<int64_t*>(imported.data()); const int64_t handle : handles) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view text, from.Find(handle));
    *next++ = Add(text);
  }
  return imported;
}

std::vector<std::string> StringTable::texts() const {
  std::vector<std::string> texts;
  for (const int64_t handle : order_) texts.emplace_back(*TextOf(handle));
  return texts;
}

void StringTable::Clear() {
  if (order_.empty()) return;
  // A run has about as many texts as the one before.
  const size_t count = order_.size();
  *this = StringTable(base_);
  texts_.reserve(count);
}

}  // namespace heddle
