#include "bindings/bazel/identifiers.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace heddle::bazel {
namespace {

// C++'s keywords and GCC's, then the lower-case macros of compilers and of the usual C headers.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue contract_assert decltype default delete do double dynamic_cast else enum"
    " explicit export extern false float for friend goto if inline int long mutable namespace new"
    " noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union"
    " unsigned using virtual void volatile wchar_t while xor xor_eq"
    " errno linux math_errhandling stderr stdin stdout unix ";

}  // namespace

std::string Identifier(std::string_view name) {
  std::string spaced;
  for (const char c : name) spaced += absl::ascii_isalnum(c) ? c : ' ';
  std::vector<std::string> words = absl::StrSplit(spaced, ' ', absl::SkipEmpty());
  if (words.empty() || absl::ascii_isdigit(words[0][0])) words.insert(words.begin(), "value");
  const std::string joined = absl::StrJoin(words, "_");
  return absl::StrContains(kReserved, absl::StrCat(" ", joined, " ")) ? joined + "_" : joined;
}

std::vector<std::string> FieldNames(std::span<const std::string> names) {
  std::vector<std::string> fields(names.size());
  std::set<std::string> taken;
  for (const bool unchanged : {true, false}) {
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string wanted = Identifier(absl::AsciiStrToLower(names[i]));
      if ((wanted == names[i]) != unchanged) continue;
      fields[i] = wanted;
      for (int number = 2; !taken.insert(fields[i]).second; ++number) {
        fields[i] = absl::StrCat(absl::StripSuffix(wanted, "_"), "_", number);
      }
    }
  }
  return fields;
}

}  // namespace heddle::bazel
