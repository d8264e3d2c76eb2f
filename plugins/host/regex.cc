// Regular expressions.

#include <algorithm>

#include "plugins/host/call.h"
#include "re2/re2.h"

namespace heddle::host {
namespace {

// (strings, pattern) -> whether each of the strings matches as a whole.
absl::Status MatchStrings(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto strings, call.Input<String>(0));
  ABSL_ASSIGN_OR_RETURN(const String pattern, call.Scalar<String>(1));
  const RE2 regex(call.TextOf(pattern), RE2::Quiet);
  if (!regex.ok()) return Invalid("the pattern is not valid RE2 syntax: ", regex.error());
  ABSL_ASSIGN_OR_RETURN(const auto matches, call.Output<bool>(0, strings.shape));
  std::ranges::transform(strings.elements, matches.begin(),
                         [&](String string) { return RE2::FullMatch(call.TextOf(string), regex); });
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {Function<MatchStrings, 2, 1>("match_strings")};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
