// Functions that look at the text of strings, which is UTF-8.

#include <algorithm>
#include <cmath>
#include <cwchar>
#include <locale>
#include <set>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// Makes output 0 from input 0, element by element. `convert` may return a status.
template <typename From, typename To, typename Convert>
absl::Status Map(Call& call, Convert convert) {
  ABSL_ASSIGN_OR_RETURN(const auto x, call.Input<From>(0));
  ABSL_ASSIGN_OR_RETURN(const auto y, call.Output<To>(0, x.shape));
  for (size_t i = 0; i < y.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(y[i], absl::StatusOr<To>(convert(x.elements[i])));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ParseFloat(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  return Invalid("\"", absl::Utf8SafeCEscape(text), "\" is not a number");
}

// A u64 keeps its bits, and a fraction is dropped.
absl::StatusOr<int64_t> ParseInteger(std::string_view text) {
  if (int64_t value = 0; absl::SimpleAtoi(text, &value)) return value;
  if (uint64_t value = 0; absl::SimpleAtoi(text, &value)) return static_cast<int64_t>(value);
  ABSL_ASSIGN_OR_RETURN(const double value, ParseFloat(text));
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  return Invalid(value, " is out of range for an integer");
}

// (strings) -> f64s or i64s.
template <typename T, absl::StatusOr<T> (*Parse)(std::string_view)>
absl::Status ParseNumbers(Call& call) {
  return Map<String, T>(call, [&](String string) { return Parse(call.TextOf(string)); });
}

// (f64s) -> strings, with the eight digits that ONNX Runtime gives.
absl::Status FormatFloats(Call& call) {
  return Map<double, String>(call, [&](double value) {
    if (std::isnan(value)) return call.StringOf("NaN");
    if (std::isinf(value)) return call.StringOf(value < 0 ? "-INF" : "INF");
    return call.StringOf(absl::StrFormat("%.8g", value));
  });
}

// (f64s) -> strings, with six digits after the point.
absl::Status FormatFixed(Call& call) {
  return Map<double, String>(
      call, [&](double value) { return call.StringOf(absl::StrFormat("%f", value)); });
}

// (i64s, whether they hold the bits of u64s) -> strings.
absl::Status FormatIntegers(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const bool is_unsigned, call.Scalar<bool>(1));
  return Map<int64_t, String>(call, [&](int64_t value) {
    return call.StringOf(is_unsigned ? absl::StrCat(static_cast<uint64_t>(value))
                                     : absl::StrCat(value));
  });
}

// (strings, strings of the same shape) -> each pair joined.
absl::Status JoinStrings(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto heads, call.Input<String>(0));
  ABSL_ASSIGN_OR_RETURN(const auto tails, call.Input<String>(1));
  if (heads.shape != tails.shape) return Invalid("the operands must have one shape");
  auto tail = tails.elements.begin();
  std::string joined;
  return Map<String, String>(call, [&](String head) {
    return call.StringOf(joined.assign(call.TextOf(head)).append(call.TextOf(*tail++)));
  });
}

// An empty delimiter stands for any run of whitespace. A negative limit is none.
void Split(std::string_view text, std::string_view delimiter, int64_t limit,
           std::vector<std::string_view>& parts) {
  const bool at_whitespace = delimiter.empty();
  if (at_whitespace) text = absl::StripAsciiWhitespace(text);
  if (at_whitespace && text.empty()) return;
  for (int64_t splits = 0; splits != limit; ++splits) {
    const size_t end = at_whitespace
                           ? std::ranges::find_if(text, absl::ascii_isspace) - text.begin()
                           : text.find(delimiter);
    if (end >= text.size()) break;
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
    if (at_whitespace) text = absl::StripLeadingAsciiWhitespace(text);
  }
  parts.push_back(text);
}

// (strings[n], delimiter, limit) -> (parts[n, most], counts[n]). Short rows end in empty strings.
absl::Status SplitStrings(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto strings, call.Input<String>(0, /*rank=*/1));
  ABSL_ASSIGN_OR_RETURN(const String delimiter, call.Scalar<String>(1));
  ABSL_ASSIGN_OR_RETURN(const int64_t limit, call.Scalar<int64_t>(2));
  ABSL_ASSIGN_OR_RETURN(const auto counts, call.Output<int64_t>(1, strings.shape));
  const std::string_view mark = call.TextOf(delimiter);
  std::vector<std::string_view> texts;
  int64_t most = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    const int64_t before = std::ssize(texts);
    Split(call.TextOf(strings.elements[i]), mark, limit, texts);
    most = std::max(most, counts[i] = std::ssize(texts) - before);
  }
  ABSL_ASSIGN_OR_RETURN(const auto parts, call.Output<String>(0, {std::ssize(counts), most}));
  std::ranges::fill(parts, call.StringOf(""));
  auto text = texts.begin();
  for (size_t i = 0; i < counts.size(); ++i) {
    for (int64_t k = 0; k < counts[i]; ++k) parts[i * most + k] = call.StringOf(*text++);
  }
  return absl::OkStatus();
}

// Changes the case of each character by Unicode's rules, whatever the process's locale.
absl::StatusOr<std::string> ChangeCase(std::string_view text, bool upper) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    return upper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
  }
  static const absl::NoDestructor<std::locale> kUnicode("C.UTF-8");
  using Codec = std::codecvt<wchar_t, char, std::mbstate_t>;
  const auto& codec = std::use_facet<Codec>(*kUnicode);
  std::mbstate_t state{};
  std::wstring wide(text.size(), L'\0');
  wchar_t* wide_end = nullptr;
  const char* read = nullptr;
  if (codec.in(state, text.data(), text.data() + text.size(), read, wide.data(),
               wide.data() + wide.size(), wide_end) != Codec::ok ||
      std::mbsinit(&state) == 0) {
    return Invalid("\"", absl::CEscape(text), "\" is not UTF-8");
  }
  const auto& cases = std::use_facet<std::ctype<wchar_t>>(*kUnicode);
  upper ? cases.toupper(wide.data(), wide_end) : cases.tolower(wide.data(), wide_end);

  std::string changed(wide.size() * codec.max_length(), '\0');
  char* end = nullptr;
  const wchar_t* written = nullptr;
  codec.out(state, wide.data(), wide_end, written, changed.data(), changed.data() + changed.size(),
            end);
  changed.resize(end - changed.data());
  return changed;
}

// (strings, whether to upper case rather than to lower) -> strings.
absl::Status ChangeCases(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const bool upper, call.Scalar<bool>(1));
  return Map<String, String>(call, [&](String string) -> absl::StatusOr<String> {
    ABSL_ASSIGN_OR_RETURN(const std::string text, ChangeCase(call.TextOf(string), upper));
    return call.StringOf(text);
  });
}

// (words[n], stopwords[k], whether case counts) -> the other words, or else one empty string.
absl::Status RemoveStopwords(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto words, call.Input<String>(0, /*rank=*/1));
  ABSL_ASSIGN_OR_RETURN(const auto stopwords, call.Input<String>(1, /*rank=*/1));
  ABSL_ASSIGN_OR_RETURN(const bool case_counts, call.Scalar<bool>(2));
  const auto key_of = [&](String word) -> absl::StatusOr<std::string> {
    if (case_counts) return std::string(call.TextOf(word));
    return ChangeCase(call.TextOf(word), /*upper=*/false);
  };
  std::set<std::string> unwanted;
  for (const String word : stopwords.elements) {
    ABSL_ASSIGN_OR_RETURN(std::string key, key_of(word));
    unwanted.insert(std::move(key));
  }
  std::vector<String> kept;
  for (const String word : words.elements) {
    ABSL_ASSIGN_OR_RETURN(const std::string key, key_of(word));
    if (!unwanted.contains(key)) kept.push_back(word);
  }
  if (kept.empty()) kept.push_back(call.StringOf(""));
  ABSL_ASSIGN_OR_RETURN(const auto result, call.Output<String>(0, {std::ssize(kept)}));
  std::ranges::copy(kept, result.begin());
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<ChangeCases, 2, 1>("change_case"),
    Function<FormatFixed, 1, 1>("format_fixed"),
    Function<FormatFloats, 1, 1>("format_floats"),
    Function<FormatIntegers, 2, 1>("format_integers"),
    Function<JoinStrings, 2, 1>("join_strings"),
    Function<ParseNumbers<double, ParseFloat>, 1, 1>("parse_floats"),
    Function<ParseNumbers<int64_t, ParseInteger>, 1, 1>("parse_integers"),
    Function<RemoveStopwords, 3, 1>("remove_stopwords"),
    Function<SplitStrings, 3, 2>("split_strings"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
