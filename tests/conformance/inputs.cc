#include "tests/conformance/inputs.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/expr_walk.h"

namespace heddle::conformance {
namespace {

constexpr int kSpecialCount = 24;
static_assert(kSpecialCount * kSpecialCount < kExtremeCount);

double SpecialFloat(int64_t index) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  // Ties for rounding, the ends of exp's range, and floats that no integer type holds.
  constexpr std::array<double, kSpecialCount> kValues = {
      0,    -0.0, 1,  -1,   kInf, -kInf, kNan,  0.5,   -0.5,   1.5,  2.5,   2,
      -3.0, 1e-6, 88, -100, 256,  -129,  65504, 1e-30, 0x1p31, 1e19, -1e19, 3e38};
  return kValues[index % kSpecialCount];
}

int64_t SpecialInt(DType dtype, int64_t index) {
  const int64_t bits = BitWidth(dtype);
  const auto sign = static_cast<int64_t>(~uint64_t{0} << (bits - 1));
  // The ends of the range, shifts by about the width, and integers that a float rounds.
  const std::array<int64_t, kSpecialCount> values = {
      0,        1,        -1,    2,         -2,  3,    7,         -7,
      sign,     sign + 1, ~sign, ~sign - 1, 127, 128,  bits - 1,  bits,
      bits + 1, 64,       65,    -129,      255, 2049, 0x1000001, 0x20000000000001};
  return values[index % kSpecialCount];
}

// The standard's distributions differ from one library to the next, but its engines do not.
double Uniform(std::mt19937_64& random) {
  return static_cast<double>(random() >> 11) * 0x1p-52 - 1;
}

void FillSmall(const Tensor& tensor, std::mt19937_64& random) {
  const DType dtype = tensor.dtype();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = Uniform(random);
    if (IsFloat(dtype)) {
      StoreFloat(dtype, tensor.data(), i, value);
    } else {
      const auto digit = static_cast<int64_t>(10 * (IsSigned(dtype) ? value : std::fabs(value)));
      StoreInt(dtype, tensor.data(), i, dtype == DType::kBool ? value < 0 : digit);
    }
  }
}

// Each special value is repeated `period` times.
void FillExtreme(const Tensor& tensor, int period, std::mt19937_64& random) {
  const DType dtype = tensor.dtype();
  if (IsNarrow(dtype)) {
    for (int64_t i = 0; i < tensor.bytes(); ++i) StoreInt(DType::kU8, tensor.data(), i, i);
    return;
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const bool special = i < int64_t{kSpecialCount} * kSpecialCount;
    const auto bits = static_cast<int64_t>(random());
    if (IsFloat(dtype)) {
      const double any = std::ldexp(Uniform(random), static_cast<int>(bits % 8));
      StoreFloat(dtype, tensor.data(), i, special ? SpecialFloat(i / period) : any);
    } else {
      const int64_t any = dtype == DType::kBool ? bits & 1 : bits >> (random() % 64);
      StoreInt(dtype, tensor.data(), i,
               WrapTo(dtype, special ? SpecialInt(dtype, i / period) : any));
    }
  }
}

void FillRepeating(const Tensor& tensor, const std::vector<double>& values) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = values[i % values.size()];
    if (IsFloat(tensor.dtype())) {
      StoreFloat(tensor.dtype(), tensor.data(), i, value);
    } else {
      StoreInt(tensor.dtype(), tensor.data(), i, static_cast<int64_t>(value));
    }
  }
}

Tensor AllocateBetweenNans(DType dtype, std::vector<int64_t> shape) {
  constexpr int64_t kMargin = 4 * kCacheLineBytes;
  const int64_t bytes = CheckedByteSize(dtype, shape).value() + 2 * kMargin;
  const Storage block = AllocateStorage(bytes).value();
  std::memset(block.get(), 0xff, bytes);
  if (BitWidth(dtype) < 8) std::memset(block.get() + kMargin, 0, bytes - 2 * kMargin);
  return {dtype, std::move(shape), Storage(block, block.get() + kMargin)};
}

}  // namespace

Settings Settings::Parse(std::string_view text) {
  Settings settings;
  for (const std::string_view setting : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(setting, '=');
    if (!parts.first.starts_with('%')) {
      settings.sizes[parts.first] = std::stoll(parts.second);
      continue;
    }
    for (const std::string_view element : absl::StrSplit(parts.second, ',')) {
      settings.elements[parts.first.substr(1)].push_back(std::stod(std::string(element)));
    }
  }
  return settings;
}

std::string ExpandRandomConstants(std::string_view text, std::mt19937_64& random) {
  const std::vector<std::string_view> pieces = absl::StrSplit(text, "random(");
  std::string expanded(pieces[0]);
  for (const std::string_view piece : std::span(pieces).subspan(1)) {
    const std::string_view type = piece.substr(0, piece.find(')'));
    const std::vector<std::string> words =
        absl::StrSplit(type, absl::ByAnyChar("[,]"), absl::SkipEmpty());
    std::vector<int64_t> shape;
    for (const std::string& dim : std::span(words).subspan(1)) shape.push_back(std::stoll(dim));
    const Tensor tensor = Tensor::Allocate(ParseDType(words[0]).value(), shape).value();
    FillSmall(tensor, random);
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.bytes());
    absl::StrAppend(&expanded, "constant(value = ", type, " base64 \"", absl::Base64Escape(bytes),
                    "\"", piece.substr(type.size()));
  }
  return expanded;
}

std::vector<Tensor> MakeInputs(const ir::Function& function, const Settings& settings, Fill fill,
                               std::mt19937_64& random) {
  ir::ExprMap sizes;
  for (const auto& [name, size] : settings.sizes) sizes[ir::Symbol(name)] = size;
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    const ir::Type& type = function.body.params[i]->type;
    std::vector<int64_t> shape;
    for (const ir::Expr& dim : type.shape) shape.push_back(Substitute(dim, sizes).AsInt().value());
    const Tensor& input = inputs.emplace_back(AllocateBetweenNans(type.dtype, std::move(shape)));
    if (const auto given = settings.elements.find(function.inputs[i].name);
        given != settings.elements.end()) {
      FillRepeating(input, given->second);
    } else if (fill == Fill::kExtreme) {
      FillExtreme(input, i == 1 ? kSpecialCount : 1, random);
    } else {
      FillSmall(input, random);
    }
  }
  return inputs;
}

void Spot(const Tensor& tensor, std::mt19937_64& random) {
  constexpr std::array<double, 5> kSpots = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
  if (!IsFloat(tensor.dtype()) || tensor.size() == 0) return;
  for (uint64_t count = random() % 4; count > 0; --count) {
    const double value = kSpots[random() % kSpots.size()];
    StoreFloat(tensor.dtype(), tensor.data(), static_cast<int64_t>(random() % tensor.size()),
               value);
  }
}

}  // namespace heddle::conformance
