// The tokens of the text form, and the cursor through which its parsers read them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "base/limits.h"

namespace heddle::ir::text {

struct Token {
  enum class Kind : uint8_t { kWord, kNumber, kString, kPunctuation, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text;  // As it is written, quotes included. It points into the source.

  bool is(std::string_view spelling) const { return text == spelling; }
};

class Lexer {
 public:
  // `source` must outlive the lexer and its tokens.
  static absl::StatusOr<Lexer> Create(std::string_view source);

  Token Peek(size_t ahead = 0) const;
  Token Next();
  // Consumes the next token if it is this word or punctuation.
  bool Accept(std::string_view spelling);
  absl::Status Expect(std::string_view spelling);

  // Consume a token and return its value. A name is a word or a string.
  absl::StatusOr<std::string_view> Word(std::string_view what);
  absl::StatusOr<std::string> String();
  absl::StatusOr<std::string> Name(std::string_view what);

  // An error that starts with the line and column of `at`.
  absl::Status Error(const Token& at, std::string_view message) const;
  // An error that says that the next token is not `what`.
  absl::Status Expected(std::string_view what) const;

  template <typename Parse>
  using ListOf = absl::StatusOr<std::vector<typename std::invoke_result_t<Parse>::value_type>>;

  // One or more items, with commas between them.
  template <typename Parse>
  ListOf<Parse> Separated(Parse parse_item) {
    typename ListOf<Parse>::value_type items;
    do {
      ABSL_ASSIGN_OR_RETURN(items.emplace_back(), parse_item());
    } while (Accept(","));
    return items;
  }

  // Any number of items within brackets. A comma may follow the last.
  template <typename Parse>
  ListOf<Parse> Enclosed(std::string_view open, std::string_view close, Parse parse_item) {
    typename ListOf<Parse>::value_type items;
    ABSL_RETURN_IF_ERROR(Expect(open));
    while (!Peek().is(close)) {
      ABSL_ASSIGN_OR_RETURN(items.emplace_back(), parse_item());
      if (!Accept(",")) break;
    }
    ABSL_RETURN_IF_ERROR(Expect(close));
    return items;
  }

  // Calls `parse` one level of nesting down.
  template <typename Parse>
  std::invoke_result_t<Parse> Nested(Parse parse) {
    if (depth_ == kMaxNesting) return TooDeep();
    ++depth_;
    auto result = parse();
    --depth_;
    return result;
  }

 private:
  explicit Lexer(std::string_view source) : source_(source) {}

  absl::Status TooDeep() const;

  std::string_view source_;
  std::vector<Token> tokens_;  // The last is kEnd.
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace heddle::ir::text
