// Regular expressions.

#include <algorithm>
#include <memory>
#include <vector>

#include "re2/re2.h"
#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

absl::Status CheckSyntax(const RE2& regex) {
  return regex.ok() ? absl::OkStatus()
                    : Invalid("the pattern is not valid RE2 syntax: ", regex.error());
}

// (strings, pattern) -> whether each of the strings matches as a whole.
absl::Status MatchStrings(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto strings, call.Input<String>(0));
  ABSL_ASSIGN_OR_RETURN(const String pattern, call.Scalar<String>(1));
  const RE2 regex(call.TextOf(pattern), RE2::Quiet);
  ABSL_RETURN_IF_ERROR(CheckSyntax(regex));
  ABSL_ASSIGN_OR_RETURN(const auto matches, call.Output<bool>(0, strings.shape));
  std::ranges::transform(strings.elements, matches.begin(),
                         [&](String string) { return RE2::FullMatch(call.TextOf(string), regex); });
  return absl::OkStatus();
}

using Tokens = std::vector<std::string_view>;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

// Cuts each token into the matches of `regex`, or into what lies between them. Pieces of fewer than
// `shortest` characters are dropped.
Tokens Cut(const Tokens& tokens, const RE2& regex, bool keep_gaps, int64_t shortest) {
  Tokens pieces;
  const auto keep = [&](std::string_view piece) {
    const bool is_long = std::ranges::count_if(piece, StartsCharacter) >= shortest;
    if (is_long) pieces.push_back(piece);
    return is_long;
  };
  for (const std::string_view text : tokens) {
    size_t at = 0;
    for (std::string_view match;
         at < text.size() && regex.Match(text, at, text.size(), RE2::UNANCHORED, &match, 1);) {
      const size_t start = match.data() - text.data();
      if (keep_gaps) keep(text.substr(at, start - at));
      at = start + match.size();
      if (keep_gaps ? !match.empty() : keep(match)) continue;
      // A longer match may yet begin at the next character.
      for (at = start + 1; at < text.size() && !StartsCharacter(text[at]);) ++at;
    }
    if (keep_gaps && at < text.size()) keep(text.substr(at));
  }
  return pieces;
}

// (strings[n], patterns[k], whether those match separators rather than tokens, the fewest
// characters in a token, whether to mark both ends, padding) -> tokens[n, most]
absl::Status Tokenize(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto strings, call.Input<String>(0, /*rank=*/1));
  ABSL_ASSIGN_OR_RETURN(const auto patterns, call.Input<String>(1, /*rank=*/1));
  ABSL_ASSIGN_OR_RETURN(const bool are_separators, call.Scalar<bool>(2));
  ABSL_ASSIGN_OR_RETURN(const int64_t shortest, call.Scalar<int64_t>(3));
  ABSL_ASSIGN_OR_RETURN(const bool marks_ends, call.Scalar<bool>(4));
  ABSL_ASSIGN_OR_RETURN(const String padding, call.Scalar<String>(5));

  std::vector<Tokens> rows;
  for (const String string : strings.elements) rows.push_back({call.TextOf(string)});
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  for (const String pattern : patterns.elements) {
    const RE2 regex(call.TextOf(pattern), options);
    ABSL_RETURN_IF_ERROR(CheckSyntax(regex));
    for (Tokens& row : rows) row = Cut(row, regex, are_separators, std::max<int64_t>(shortest, 1));
  }

  int64_t most = 0;
  for (Tokens& row : rows) {
    if (marks_ends) {
      row.insert(row.begin(), "\x02");
      row.emplace_back("\x03");
    }
    most = std::max(most, std::ssize(row));
  }
  ABSL_ASSIGN_OR_RETURN(const auto tokens, call.Output<String>(0, {std::ssize(rows), most}));
  std::ranges::fill(tokens, padding);
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t k = 0; k < rows[i].size(); ++k) tokens[i * most + k] = call.StringOf(rows[i][k]);
  }
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<MatchStrings, 2, 1>("match_strings"),
    Function<Tokenize, 6, 1>("tokenize"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
