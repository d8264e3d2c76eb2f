// A file is the magic, a version, the length of the header, the header and the elements. The header
// is a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.

#include "base/npy.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <locale>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/invalid.h"
#include "base/limits.h"

namespace heddle {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kTypeCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", DType::kBool},
    {"i1", DType::kI8},
    {"i2", DType::kI16},
    {"i4", DType::kI32},
    {"i8", DType::kI64},
    {"u1", DType::kU8},
    {"u2", DType::kU16},
    {"u4", DType::kU32},
    {"u8", DType::kU64},
    {"f2", DType::kF16},
    {"f4", DType::kF32},
    {"f8", DType::kF64},
});

struct Header {
  DType unit = DType::kF32;  // The type of an element, or of each character of a text.
  std::optional<int64_t> text_length;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

absl::Status Malformed(std::string_view key) {
  return Invalid("the .npy header has no valid '", key, "'");
}

absl::Status Unsupported(std::string_view elements) {
  return Invalid("arrays of ", elements,
                 " are not supported. Save an array of bools, integers, floats or str.");
}

// Removes the header from the front of `contents` and returns it.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& contents) {
  if (contents.starts_with("PK")) {
    return Invalid("this is a .npz archive. Give it that extension, or use numpy.save.");
  }
  if (!kMagic.starts_with(contents.substr(0, kMagic.size()))) {
    return Invalid("not a .npy file. Write one with numpy.save.");
  }
  const absl::Status truncated = absl::DataLossError("the file is truncated inside its header");
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (contents.size() < kLengthOffset) return truncated;
  const int version = static_cast<uint8_t>(contents[kMagic.size()]);
  if (version < 1 || version > 3) {
    return Invalid("unknown .npy format version ", version);
  }
  const DType length_type = version == 1 ? DType::kU16 : DType::kU32;
  const size_t start = kLengthOffset + ByteSize(length_type, 1);
  if (contents.size() < start) return truncated;
  const size_t length = LoadInt(length_type, contents.data() + kLengthOffset, 0);
  if (contents.size() < start + length) return truncated;
  const std::string_view header = contents.substr(start, length);
  contents.remove_prefix(start + length);
  return header;
}

// Returns all that follows `key` and its colon, or an empty string if there is no such key.
std::string_view AfterKey(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return {};
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

// If `text` starts with `open`, returns what lies between that and the next `close`.
std::optional<std::string_view> Enclosed(std::string_view text, char open, char close) {
  const size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) return std::nullopt;
  return text.substr(1, end - 1);
}

absl::Status ParseType(std::string_view text, Header& header) {
  if (text.starts_with('[')) return Unsupported("records");
  const char quote = text.starts_with('"') ? '"' : '\'';
  std::string_view code = Enclosed(text, quote, quote).value_or("");
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.empty()) return Malformed("descr");

  for (const auto& [known, dtype] : kTypeCodes) {
    if (code != known) continue;
    header.unit = dtype;
    return absl::OkStatus();
  }
  if (code[0] == 'U' || code[0] == 'S') {
    header.unit = code[0] == 'U' ? DType::kU32 : DType::kU8;
    const bool valid = absl::SimpleAtoi(code.substr(1), &header.text_length.emplace());
    // Any number of texts of length 0 would fit in a file, but not in memory.
    return valid && header.text_length > 0 ? absl::OkStatus() : Malformed("descr");
  }
  if (code[0] == 'O') return Unsupported("Python objects");
  if (code[0] == 'f') return Unsupported("long doubles");
  if (code[0] == 'c') return Unsupported("complex numbers");
  return Unsupported(absl::StrCat("type '", code, "'"));
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  Header header;
  ABSL_RETURN_IF_ERROR(ParseType(AfterKey(text, "descr"), header));

  const std::string_view order = AfterKey(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return Malformed("fortran_order");

  const std::optional<std::string_view> shape = Enclosed(AfterKey(text, "shape"), '(', ')');
  if (!shape) return Malformed("shape");
  for (std::string_view dimension : absl::StrSplit(*shape, ',', absl::SkipWhitespace())) {
    if (std::ssize(header.shape) == kMaxRank) {
      return Invalid("the array has more than ", kMaxRank, " dimensions, which is the limit");
    }
    // Python 2 wrote "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(dimension, "L"), &header.shape.emplace_back())) {
      return Malformed("shape");
    }
  }
  return header;
}

// NumPy's texts are UTF-32, and Heddle's UTF-8.
using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;

std::optional<std::string> ToUtf8(std::u32string_view text) {
  std::u8string out(text.size() * sizeof(char32_t), 0);
  std::mbstate_t state = {};
  const char32_t* read = nullptr;
  char8_t* end = nullptr;
  const auto result = std::use_facet<Utf8>(std::locale::classic())
                          .out(state, text.data(), text.data() + text.size(), read, out.data(),
                               out.data() + out.size(), end);
  return result == Utf8::ok ? std::optional(std::string(out.data(), end)) : std::nullopt;
}

std::optional<std::u32string> ToUtf32(std::string_view utf8) {
  const std::u8string text(utf8.begin(), utf8.end());
  std::u32string out(text.size(), 0);
  std::mbstate_t state = {};
  const char8_t* read = nullptr;
  char32_t* end = nullptr;
  const auto result = std::use_facet<Utf8>(std::locale::classic())
                          .in(state, text.data(), text.data() + text.size(), read, out.data(),
                              out.data() + out.size(), end);
  return result == Utf8::ok ? std::optional(std::u32string(out.data(), end)) : std::nullopt;
}

// Copies units from a file, and puts them in this machine's byte order.
void CopyUnits(const Header& header, std::string_view source, void* destination) {
  char* const begin = static_cast<char*>(destination);
  char* const end = std::ranges::copy(source, begin).out;
  const int64_t width = ByteSize(header.unit, 1);
  for (char* unit = begin; header.big_endian && unit < end; unit += width) {
    std::reverse(unit, unit + width);
  }
}

// These two fill `tensor` in the order of the file.
void ReadNumbers(const Header& header, std::string_view contents, const Tensor& tensor) {
  CopyUnits(header, contents, tensor.data());
  if (header.unit != DType::kBool) return;
  // NumPy takes any nonzero byte for true, but kernels count on 1.
  for (std::byte& b : std::span(tensor.data(), contents.size())) b = std::byte{b != std::byte{0}};
}

absl::Status ReadTexts(const Header& header, std::string_view contents, const Tensor& tensor,
                       StringTable& strings) {
  const int64_t width = ByteSize(header.unit, *header.text_length);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    std::optional<std::string> text(contents.substr(i * width, width));
    if (header.unit == DType::kU32) {
      std::u32string points(*header.text_length, 0);
      CopyUnits(header, *text, points.data());
      text = ToUtf8(points);
    }
    if (!text) return Invalid("element ", i, " is not Unicode");
    text->erase(text->find_last_not_of('\0') + 1);  // Nulls pad it. npos + 1 is 0.
    StoreInt(DType::kString, tensor.data(), i, strings.Add(*text));
  }
  return absl::OkStatus();
}

// Reorders elements whose first index varies fastest.
absl::StatusOr<Tensor> FromFortranOrder(const Tensor& source) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(source.dtype(), source.shape()));
  const int64_t width = ByteSize(tensor.dtype(), 1);
  const int64_t count = tensor.size();
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (int64_t dimension : tensor.shape()) {
      to = to * dimension + rest % dimension;
      rest /= dimension;
    }
    std::copy_n(source.data() + from * width, width, tensor.data() + to * width);
  }
  return tensor;
}

// Lays a file out as numpy.save does.
absl::Status WriteArray(const std::string& path, std::string_view type,
                        std::span<const int64_t> shape, std::span<const std::byte> elements) {
  const std::string text =
      absl::StrCat("{'descr': '", type, "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  constexpr int64_t kTextOffset = kMagic.size() + 4;
  std::string header = absl::StrCat(kMagic, std::string_view("\1\0\0\0", 4), text);
  header.resize(RoundUpToCacheLine(std::ssize(header) + 1), ' ');
  header.back() = '\n';
  StoreInt(DType::kU16, &header[kTextOffset - 2], 0, std::ssize(header) - kTextOffset);
  const std::string_view body(reinterpret_cast<const char*>(elements.data()), elements.size());
  return WriteFileAtomically(path, std::array<std::string_view, 2>{header, body});
}

absl::Status WriteTexts(const Tensor& tensor, const std::string& path, const StringTable& strings) {
  std::vector<std::u32string> texts;
  size_t length = 1;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view text, strings.Find(tensor.IntAt(i)));
    std::optional<std::u32string> points = ToUtf32(text);
    if (!points) {
      return Invalid(path, ": cannot write: element ", i, " is not UTF-8");
    }
    length = std::max(length, texts.emplace_back(*std::move(points)).size());
  }
  std::u32string padded(texts.size() * length, 0);
  for (size_t i = 0; i < texts.size(); ++i) std::ranges::copy(texts[i], &padded[i * length]);
  return WriteArray(path, absl::StrCat("<U", length), tensor.shape(),
                    std::as_bytes(std::span(padded)));
}

absl::StatusOr<Tensor> Widen(const Tensor& tensor, DType dtype) {
  ABSL_ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(dtype, tensor.shape()));
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    IsFloat(dtype) ? StoreFloat(dtype, wide.data(), i, tensor.FloatAt(i))
                   : StoreInt(dtype, wide.data(), i, tensor.IntAt(i));
  }
  return wide;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string_view contents, StringTable* strings) {
  ABSL_ASSIGN_OR_RETURN(const std::string_view text, TakeHeader(contents));
  ABSL_ASSIGN_OR_RETURN(const Header header, ParseHeader(text));
  if (header.text_length && strings == nullptr) {
    return Invalid("the array holds strings, where numbers are expected");
  }
  const DType dtype = header.text_length ? DType::kString : header.unit;
  std::vector<int64_t> units = header.shape;
  if (header.text_length) units.push_back(*header.text_length);
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(header.unit, units));
  if (std::ssize(contents) < bytes) {
    return absl::DataLossError(
        absl::StrCat("the file is truncated: ", Tensor(dtype, header.shape, nullptr).TypeName(),
                     " needs ", bytes, " bytes, but only ", contents.size(), " follow the header"));
  }

  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, header.shape));
  if (header.text_length) {
    ABSL_RETURN_IF_ERROR(ReadTexts(header, contents, tensor, *strings));
  } else {
    ReadNumbers(header, contents.substr(0, bytes), tensor);
  }
  if (header.fortran_order) return FromFortranOrder(tensor);
  return tensor;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path, StringTable* strings) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(file.view(), strings),
                        _.SetPrepend() << path << ": ");
  return tensor;
}

DType NpyType(DType dtype) {
  if (!IsNarrow(dtype) && dtype != DType::kBF16) return dtype;
  return IsFloat(dtype) ? DType::kF32 : IsSigned(dtype) ? DType::kI8 : DType::kU8;
}

absl::Status WriteNpy(const Tensor& tensor, const std::string& path, const StringTable* strings) {
  const DType dtype = NpyType(tensor.dtype());
  if (dtype == DType::kString) return WriteTexts(tensor, path, strings ? *strings : StringTable());
  if (dtype != tensor.dtype()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor wide, Widen(tensor, dtype));
    return WriteNpy(wide, path);
  }
  const auto code = std::ranges::find(kTypeCodes, dtype, [](auto& p) { return p.second; });
  return WriteArray(path, absl::StrCat(BitWidth(dtype) == 8 ? "|" : "<", code->first),
                    tensor.shape(), std::span(tensor.data(), tensor.bytes()));
}

}  // namespace heddle
