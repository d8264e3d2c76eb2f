#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace heddle::simulator {

// The elements of a matrix unit's operands and sums. A double holds them all exactly.
class ElementType {
 public:
  // One of f32, f16, bf16, s32, s8 and u8.
  explicit ElementType(std::string_view name)
      : kind_(name[0]),
        bytes_(name.ends_with("32")   ? 4
               : name.ends_with("16") ? 2
                                      : 1) {}

  int bytes() const { return bytes_; }

  double Read(const void* elements, int index) const {
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(elements) + index * bytes_, bytes_);
    if (kind_ == 'u') return bits;
    if (kind_ == 's') return bytes_ == 1 ? static_cast<int8_t>(bits) : static_cast<int32_t>(bits);
    if (kind_ == 'f' && bytes_ == 2) return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    return std::bit_cast<float>(bytes_ == 2 ? bits << 16 : bits);
  }

  // For sums, which have 32 bits.
  void Add(uint32_t& sum, double more) const {
    sum = kind_ == 's'
              ? sum + static_cast<uint32_t>(static_cast<int64_t>(more))
              : std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<float>(sum) + more));
  }

 private:
  char kind_;
  int bytes_;
};

// The operands of one instruction, each with a row for every row or column of the result.
class Product {
 public:
  Product(int m, int n, int k) : k_(k), a_(m * k), b_(n * k) {}

  double& a(int row, int k) { return a_[row * k_ + k]; }
  double& b(int column, int k) { return b_[column * k_ + k]; }

  double operator()(int row, int column) {
    double sum = 0;
    for (int k = 0; k < k_; ++k) sum += a(row, k) * b(column, k);
    return sum;
  }

 private:
  int k_;
  std::vector<double> a_;
  std::vector<double> b_;
};

}  // namespace heddle::simulator
