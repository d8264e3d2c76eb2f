// Looks elements up in a table that is known when compiling.

#pragma once

#include <cstdint>
#include <map>

#include "frontends/common/term.h"

namespace heddle::frontend {

using LookupTable = std::map<int64_t, int64_t>;

// I64s that are equal just where the elements are. All NaNs count as equal.
Term KeysOf(const Term& x);
int64_t KeyAt(const Tensor& tensor, int64_t index);

// The value for each of `keys`, or else `missing`. It takes constant time.
Term Lookup(const LookupTable& table, const Term& keys, int64_t missing);

}  // namespace heddle::frontend
