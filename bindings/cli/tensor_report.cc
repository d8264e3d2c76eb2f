#include "bindings/cli/tensor_report.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/strings.h"
#include "ir/text/expr_printer.h"

namespace heddle::cli {
namespace {

constexpr int64_t kMaxListedElements = 16;
constexpr size_t kMaxListedTensors = 8;

using Texts = StringTable;

std::string Quoted(int64_t handle, const Texts& texts) {
  const absl::StatusOr<std::string_view> text = texts.Find(handle);
  return text.ok() ? absl::StrCat("\"", absl::Utf8SafeCEscape(*text), "\"") : "?";
}

std::string Exact(const Tensor& tensor, int64_t index, const Texts& texts) {
  if (tensor.dtype() == DType::kString) return Quoted(tensor.IntAt(index), texts);
  return IsFloat(tensor.dtype()) ? ir::FormatFloat(tensor.dtype(), tensor.FloatAt(index))
                                 : ir::FormatInt(tensor.dtype(), tensor.IntAt(index));
}

// Floats get six digits.
std::string Rounded(const Tensor& tensor, int64_t index, const Texts& texts = {}) {
  return IsFloat(tensor.dtype()) ? absl::StrCat(tensor.FloatAt(index))
                                 : Exact(tensor, index, texts);
}

// As "[0,7]".
std::string Position(const Tensor& tensor, int64_t index) {
  std::vector<int64_t> position = tensor.shape();
  for (size_t axis = position.size(); axis-- > 0;) {
    position[axis] = index % tensor.shape()[axis];
    index /= tensor.shape()[axis];
  }
  return absl::StrCat("[", absl::StrJoin(position, ","), "]");
}

bool Matches(const Tensor& actual, const Tensor& expected, int64_t index,
             const Tolerance& tolerance) {
  if (!IsFloat(expected.dtype())) return actual.IntAt(index) == expected.IntAt(index);
  const double a = actual.FloatAt(index);
  const double e = expected.FloatAt(index);
  if (std::isnan(e)) return std::isnan(a);
  // The tolerance around an infinity would admit anything.
  if (std::isinf(e)) return a == e;
  return std::abs(a - e) <= tolerance.absolute + tolerance.relative * std::abs(e);
}

std::string Summarize(const Tensor& tensor, const Texts& texts) {
  const int64_t size = tensor.size();
  if (size <= kMaxListedElements || tensor.dtype() == DType::kString) {
    std::vector<std::string> elements(std::min(size, kMaxListedElements));
    for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = Rounded(tensor, i, texts);
    return absl::StrCat("{", absl::StrJoin(elements, ", "),
                        size > kMaxListedElements ? ", ...}" : "}");
  }
  int64_t least = -1;
  int64_t greatest = -1;
  int64_t nans = 0;
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double value = tensor.FloatAt(i);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    if (least < 0 || value < tensor.FloatAt(least)) least = i;
    if (greatest < 0 || value > tensor.FloatAt(greatest)) greatest = i;
    sum += value;
  }
  if (nans == size) return "all NaN";
  return absl::StrCat("min ", Rounded(tensor, least), ", max ", Rounded(tensor, greatest),
                      ", mean ", sum / static_cast<double>(size - nans), ", argmax ",
                      Position(tensor, greatest), nans > 0 ? absl::StrCat(", ", nans, " NaN") : "");
}

std::optional<std::string> FindTensorMismatch(const HostValue& actual_value,
                                              const HostValue& expected_value, size_t position,
                                              const Tolerance& tolerance) {
  const Tensor& actual = actual_value.tensors[position];
  const Tensor& expected = expected_value.tensors[position];
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return absl::StrCat("is ", actual.TypeName(), ", but ", expected.TypeName(), " is expected");
  }
  const int64_t size = expected.size();
  int64_t first = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    const bool matches = expected.dtype() == DType::kString
                             ? actual_value.strings.Find(actual.IntAt(i)) ==
                                   expected_value.strings.Find(expected.IntAt(i))
                             : Matches(actual, expected, i, tolerance);
    if (!matches && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  return absl::StrCat("differs in ", count, " of ", size, " elements; at ",
                      Position(expected, first), " it is ",
                      Exact(actual, first, actual_value.strings), ", but ",
                      Exact(expected, first, expected_value.strings), " is expected");
}

std::string TypeName(const HostValue& value) {
  if (!value.present) return "absent";
  if (value.kind.map && !value.kind.sequence)
    return absl::StrCat("a map of ", value.tensors[0].size(), " keys");
  if (value.kind.map) return absl::StrCat("a sequence of ", value.tensors[1].shape()[0], " maps");
  if (!value.kind.sequence) return value.tensors.front().TypeName();
  return absl::StrCat("a sequence of ", value.tensors.size());
}

// A line for each of the first few.
std::string ListMaps(const HostValue& value) {
  const Tensor& keys = value.tensors[0];
  const int64_t count = value.kind.sequence ? value.tensors[1].shape()[0] : 1;
  std::string text;
  for (int64_t row = 0; row < count; ++row) {
    if (row == kMaxListedTensors) return text + "\n  ...";
    std::vector<std::string> entries;
    for (int64_t i = 0; i < std::min(keys.size(), kMaxListedElements); ++i) {
      entries.push_back(
          absl::StrCat(Exact(keys, i, value.strings), ": ",
                       Rounded(value.tensors[1], row * keys.size() + i, value.strings)));
    }
    if (keys.size() > kMaxListedElements) entries.emplace_back("...");
    absl::StrAppend(&text, "\n  {", absl::StrJoin(entries, ", "), "}");
  }
  return text;
}

}  // namespace

std::string Describe(const HostValue& value) {
  std::string text = TypeName(value);
  if (value.kind.map) return text + ListMaps(value);
  for (size_t i = 0; i < value.tensors.size(); ++i) {
    if (i == kMaxListedTensors) return text + "\n  ...";
    const Tensor& tensor = value.tensors[i];
    if (value.kind.sequence) absl::StrAppend(&text, "\n  ", tensor.TypeName());
    absl::StrAppend(&text, " ", Summarize(tensor, value.strings));
  }
  return text;
}

std::optional<std::string> FindMismatch(const HostValue& actual, const HostValue& expected,
                                        const Tolerance& tolerance) {
  if (TypeName(actual) != TypeName(expected)) {
    return absl::StrCat("is ", TypeName(actual), ", but ", TypeName(expected), " is expected");
  }
  // A file cannot say what the types of no maps are.
  if (actual.kind.map && actual.tensors[1].size() + expected.tensors[1].size() == 0)
    return std::nullopt;
  for (size_t i = 0; i < expected.tensors.size(); ++i) {
    if (const auto mismatch = FindTensorMismatch(actual, expected, i, tolerance)) {
      if (actual.kind.map)
        return absl::StrCat(i == 0 ? "in its keys " : "in its values ", *mismatch);
      return actual.kind.sequence ? absl::StrCat("at position ", i, " ", *mismatch) : *mismatch;
    }
  }
  return std::nullopt;
}

double Deviation(const HostValue& actual, const HostValue& expected) {
  if (actual.tensors.size() != expected.tensors.size()) return INFINITY;
  double worst = 0;
  for (size_t n = 0; const Tensor& want : expected.tensors) {
    const Tensor& got = actual.tensors[n++];
    if (got.dtype() != want.dtype() || got.shape() != want.shape()) return INFINITY;
    const bool is_float = IsFloat(want.dtype());
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < want.size(); ++i) {
      if (!is_float) {
        error += got.IntAt(i) != want.IntAt(i);
      } else if (const double a = got.FloatAt(i), e = want.FloatAt(i); std::isfinite(a - e)) {
        error += (a - e) * (a - e);
        norm += e * e;
      } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
        return INFINITY;
      }
    }
    if (error == 0) continue;
    worst = std::max(worst,
                     is_float ? std::sqrt(error / norm) : error / static_cast<double>(want.size()));
  }
  return worst;
}

}  // namespace heddle::cli
