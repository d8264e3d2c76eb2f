#include "ir/text/lexer.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace heddle::ir::text {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kLineEnds = "\r\n";

// A spelling comes ahead of its own prefixes.
constexpr auto kPunctuation = std::to_array<std::string_view>(
    {"//", "==", "!=", "<=", ">=", "&&", "||", "->", "(", ")", "[", "]", "{", "}", ",",
     ":",  ".",  "=",  "<",  ">",  "+",  "-",  "*",  "/", "%", "!", "@", "$", ";"});

std::string_view SkipSpaceAndComments(std::string_view rest) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  while (rest.starts_with('#')) {
    rest.remove_prefix(std::min(rest.find_first_of(kLineEnds), rest.size()));
    rest = absl::StripLeadingAsciiWhitespace(rest);
  }
  return rest;
}

bool IsWordChar(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Takes in any letters that follow, so that "1f" is one bad number rather than two tokens.
size_t NumberLength(std::string_view rest) {
  const auto continues = [&](size_t i) {
    const bool is_sign = rest[i] == '+' || rest[i] == '-';
    return IsWordChar(rest[i]) || rest[i] == '.' ||
           (is_sign && absl::ascii_tolower(rest[i - 1]) == 'e');
  };
  size_t length = 1;
  while (length < rest.size() && continues(length)) ++length;
  return length;
}

// Returns 0 if the string does not end on its line.
size_t StringLength(std::string_view rest) {
  for (size_t i = 1; i < rest.size() && rest[i] != '\r' && rest[i] != '\n'; ++i) {
    if (rest[i] == '"') return i + 1;
    if (rest[i] == '\\') ++i;
  }
  return 0;
}

// The token that `rest` starts with. Its text is empty if there is none.
Token Scan(std::string_view rest) {
  if (absl::ascii_isdigit(rest[0])) {
    return {Token::Kind::kNumber, rest.substr(0, NumberLength(rest))};
  }
  if (IsWordChar(rest[0])) {
    return {Token::Kind::kWord, {rest.begin(), std::ranges::find_if_not(rest, IsWordChar)}};
  }
  if (rest[0] == '"') return {Token::Kind::kString, rest.substr(0, StringLength(rest))};
  const auto* match =
      std::ranges::find_if(kPunctuation, [&](std::string_view p) { return rest.starts_with(p); });
  return {Token::Kind::kPunctuation,
          rest.substr(0, match == kPunctuation.end() ? 0 : match->size())};
}

std::string WhyNoToken(char first) {
  if (first == '"') return "this string has no closing quote on its line";
  const bool is_text = absl::ascii_isprint(first);
  return absl::StrCat("unexpected character '", absl::CHexEscape({&first, 1}), "'",
                      is_text ? "" : "; the text must be UTF-8, and ASCII outside of quotes");
}

}  // namespace

absl::StatusOr<Lexer> Lexer::Create(std::string_view source) {
  Lexer lexer(absl::StripPrefix(source, kByteOrderMark));
  std::string_view rest = SkipSpaceAndComments(lexer.source_);
  while (!rest.empty()) {
    const Token token = Scan(rest);
    if (token.text.empty()) return lexer.Error(token, WhyNoToken(rest[0]));
    lexer.tokens_.push_back(token);
    rest = SkipSpaceAndComments(rest.substr(token.text.size()));
  }
  lexer.tokens_.push_back({Token::Kind::kEnd, rest});
  return lexer;
}

Token Lexer::Peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

Token Lexer::Next() {
  const Token token = Peek();
  ++position_;
  return token;
}

bool Lexer::Accept(std::string_view spelling) {
  if (!Peek().is(spelling)) return false;
  Next();
  return true;
}

absl::Status Lexer::Expect(std::string_view spelling) {
  return Accept(spelling) ? absl::OkStatus() : Expected(absl::StrCat("`", spelling, "`"));
}

absl::StatusOr<std::string_view> Lexer::Word(std::string_view what) {
  if (Peek().kind != Token::Kind::kWord) return Expected(what);
  return Next().text;
}

absl::StatusOr<std::string> Lexer::String() {
  if (Peek().kind != Token::Kind::kString) return Expected("a string in double quotes");
  const Token token = Next();
  std::string value;
  std::string error;
  if (!absl::CUnescape(token.text.substr(1, token.text.size() - 2), &value, &error)) {
    return Error(token, absl::StrCat("bad escape in this string: ", error));
  }
  return value;
}

absl::StatusOr<std::string> Lexer::Name(std::string_view what) {
  if (Peek().kind == Token::Kind::kString) return String();
  ABSL_ASSIGN_OR_RETURN(const std::string_view word, Word(what));
  return std::string(word);
}

absl::Status Lexer::Error(const Token& at, std::string_view message) const {
  const std::string_view before(source_.begin(), at.text.begin());
  const std::string_view line = before.substr(before.rfind('\n') + 1);  // npos + 1 is 0.
  // A column counts characters, so it skips UTF-8's continuation bytes.
  const auto column = std::ranges::count_if(line, [](char c) { return (c & 0xC0) != 0x80; });
  return absl::InvalidArgumentError(
      absl::StrCat(std::ranges::count(before, '\n') + 1, ":", column + 1, ": ", message));
}

absl::Status Lexer::Expected(std::string_view what) const {
  constexpr size_t kMaxShown = 40;
  const Token token = Peek();
  const std::string found = token.kind == Token::Kind::kEnd
                                ? "the end of the text"
                                : absl::StrCat("`", token.text.substr(0, kMaxShown), "`");
  return Error(token, absl::StrCat("expected ", what, ", but found ", found));
}

absl::Status Lexer::TooDeep() const {
  return Error(Peek(), absl::StrCat("blocks and expressions may nest only ", kMaxNesting,
                                    " deep; name the parts of an expression with `let`"));
}

}  // namespace heddle::ir::text
