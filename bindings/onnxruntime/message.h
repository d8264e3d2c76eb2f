#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace heddle::ort {

// A protobuf message in its wire format, built field by field. It can refer to bytes that it does
// not own, so nesting a weight in a graph in a model copies nothing.
class Message {
 public:
  Message& Add(int field, int64_t number);
  Message& Add(int field, float number);
  Message& Add(int field, std::string_view text);
  Message& Add(int field, const Message& nested);
  // `bytes` must outlive this message, and any that it is added to.
  Message& Borrow(int field, std::string_view bytes);

  size_t size() const { return size_; }
  void ForEachPiece(const std::function<void(std::string_view)>& take) const;

 private:
  void StartBytes(int field, size_t size);
  void AppendVarint(uint64_t number);
  void Append(std::string_view bytes);

  std::vector<std::variant<std::string, std::string_view>> pieces_;
  size_t size_ = 0;
};

}  // namespace heddle::ort
