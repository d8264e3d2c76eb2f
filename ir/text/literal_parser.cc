#include "ir/text/literal_parser.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/strings.h"
#include "ir/type.h"

namespace heddle::ir::text {
namespace {

std::optional<int64_t> ToInt(std::string_view text, DType dtype) {
  if (dtype == DType::kU64) {
    uint64_t value = 0;
    if (!absl::SimpleAtoi(text, &value)) return std::nullopt;
    return static_cast<int64_t>(value);
  }
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value) || WrapTo(dtype, value) != value) return std::nullopt;
  return value;
}

std::optional<double> ToFloat(std::string_view text, DType dtype) {
  if (dtype == DType::kF64) {
    double value = 0;
    return absl::SimpleAtod(text, &value) ? std::optional(value) : std::nullopt;
  }
  // Going by way of a double would round twice.
  float value = 0;
  if (!absl::SimpleAtof(text, &value)) return std::nullopt;
  // A type that lacks infinity gives NaN for it.
  const double rounded = RoundTo(dtype, value);
  return std::isnan(rounded) == std::isnan(value) ? std::optional(rounded) : std::nullopt;
}

absl::Status DoesNotFit(const Lexer& lexer, const Token& at, std::string_view text, DType dtype) {
  return lexer.Error(at, absl::StrCat(text, " is not a value of type ", Name(dtype)));
}

absl::StatusOr<Tensor> ParseBase64(Lexer& lexer, DType dtype, std::vector<int64_t> shape,
                                   int64_t size) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(const std::string text, lexer.String());
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) return lexer.Error(at, "this is not valid base64");
  if (std::ssize(bytes) != size) {
    return lexer.Error(
        at, absl::StrCat("the type takes ", size, " bytes, but this holds ", bytes.size()));
  }
  if (dtype == DType::kBool && std::ranges::any_of(bytes, [](uint8_t b) { return b > 1; })) {
    return lexer.Error(at, "each byte of a bool tensor must be 0 or 1");
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
  return tensor;
}

template <typename Parse>
Lexer::ListOf<Parse> ParseElements(Lexer& lexer, int64_t count, Parse parse_element) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(auto values, lexer.Enclosed("{", "}", parse_element));
  if (std::ssize(values) == count) return values;
  return lexer.Error(
      at, absl::StrCat("the type has ", count, " elements, but this lists ", values.size()));
}

}  // namespace

absl::StatusOr<DType> ParseElementType(Lexer& lexer) {
  const std::optional<DType> dtype = ParseDType(lexer.Peek().text);
  if (!dtype) return lexer.Expected("an element type such as f32, i64 or bool");
  lexer.Next();
  return *dtype;
}

absl::StatusOr<int64_t> ParseInt(Lexer& lexer, DType dtype) {
  if (dtype == DType::kBool && lexer.Accept("true")) return 1;
  if (dtype == DType::kBool && lexer.Accept("false")) return 0;
  const Token at = lexer.Peek();
  const std::string_view sign = lexer.Accept("-") ? "-" : "";
  if (lexer.Peek().kind != Token::Kind::kNumber) return lexer.Expected("an integer");
  const std::string text = absl::StrCat(sign, lexer.Next().text);
  if (const std::optional<int64_t> value = ToInt(text, dtype)) return *value;
  return DoesNotFit(lexer, at, text, dtype);
}

absl::StatusOr<double> ParseFloat(Lexer& lexer, DType dtype) {
  const Token at = lexer.Peek();
  const std::string_view sign = lexer.Accept("-") ? "-" : "";
  const Token token = lexer.Peek();
  const bool finite = token.kind == Token::Kind::kNumber;
  if (!finite && !token.is("inf") && !token.is("nan")) return lexer.Expected("a number");
  const std::string text = absl::StrCat(sign, lexer.Next().text);
  const std::optional<double> value = ToFloat(text, dtype);
  if (!value || std::isfinite(*value) != finite) return DoesNotFit(lexer, at, text, dtype);
  return *value;
}

absl::StatusOr<Tensor> ParseTensor(Lexer& lexer, StringTable& strings) {
  const Token at = lexer.Peek();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseElementType(lexer));
  ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> shape,
                        lexer.Enclosed("[", "]", [&] { return ParseInt(lexer); }));
  if (const absl::Status valid = CheckType({dtype, Shape(shape.begin(), shape.end())}); !valid.ok())
    return lexer.Error(at, valid.message());
  const int64_t count = Tensor(dtype, shape, nullptr).size();
  if (lexer.Accept("base64"))
    return ParseBase64(lexer, dtype, std::move(shape), ByteSize(dtype, count));

  if (IsFloat(dtype)) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<double> values,
                          ParseElements(lexer, count, [&] { return ParseFloat(lexer, dtype); }));
    return Tensor::FromFloats(dtype, std::move(shape), values);
  }
  const auto parse_element = [&]() -> absl::StatusOr<int64_t> {
    if (dtype != DType::kString) return ParseInt(lexer, dtype);
    ABSL_ASSIGN_OR_RETURN(std::string text, lexer.String());
    return strings.Add(text);
  };
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> values,
                        ParseElements(lexer, count, parse_element));
  return Tensor::FromInts(dtype, std::move(shape), values);
}

}  // namespace heddle::ir::text
