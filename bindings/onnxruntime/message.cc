#include "bindings/onnxruntime/message.h"

#include <bit>

namespace heddle::ort {
namespace {

static_assert(std::endian::native == std::endian::little, "as protobuf's floats are");

// What follows a field's tag.
enum WireType { kVarint = 0, kLengthAndBytes = 2, kFourBytes = 5 };

uint64_t Tag(int field, WireType type) { return field << 3 | type; }

}  // namespace

Message& Message::Add(int field, int64_t number) {
  AppendVarint(Tag(field, kVarint));
  AppendVarint(number);
  return *this;
}

Message& Message::Add(int field, float number) {
  AppendVarint(Tag(field, kFourBytes));
  Append({reinterpret_cast<const char*>(&number), sizeof number});
  return *this;
}

Message& Message::Add(int field, std::string_view text) {
  StartBytes(field, text.size());
  Append(text);
  return *this;
}

Message& Message::Add(int field, const Message& nested) {
  StartBytes(field, nested.size_);
  pieces_.insert(pieces_.end(), nested.pieces_.begin(), nested.pieces_.end());
  size_ += nested.size_;
  return *this;
}

Message& Message::Borrow(int field, std::string_view bytes) {
  StartBytes(field, bytes.size());
  pieces_.emplace_back(bytes);
  size_ += bytes.size();
  return *this;
}

void Message::ForEachPiece(const std::function<void(std::string_view)>& take) const {
  for (const auto& piece : pieces_) std::visit(take, piece);
}

void Message::StartBytes(int field, size_t size) {
  AppendVarint(Tag(field, kLengthAndBytes));
  AppendVarint(size);
}

void Message::AppendVarint(uint64_t number) {
  std::string groups;
  for (; number >= 0x80; number >>= 7) groups += static_cast<char>(number | 0x80);
  Append(groups + static_cast<char>(number));
}

void Message::Append(std::string_view bytes) {
  if (pieces_.empty() || !std::holds_alternative<std::string>(pieces_.back()))
    pieces_.emplace_back();
  std::get<std::string>(pieces_.back()) += bytes;
  size_ += bytes.size();
}

}  // namespace heddle::ort
