#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tensor.h"
#include "ir/device.h"
#include "ir/expr.h"
#include "ir/type.h"

namespace heddle::te {
struct Program;
}

namespace heddle::ir {

using Ints = std::vector<int64_t>;
using Exprs = std::vector<Expr>;
using Types = std::vector<Type>;
using TeProgram = std::shared_ptr<const te::Program>;

// A compile-time operand of a node. Exprs are over symbols alone.
using Attr = std::variant<int64_t, double, std::string, DType, Ints, Exprs, Tensor, TeProgram,
                          VirtualDevice, Types>;
// Names the alternatives of Attr, in order.
enum class AttrKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kDType,
  kInts,
  kExprs,
  kTensor,
  kTe,
  kDevice,
  kTypes,
};

inline AttrKind KindOf(const Attr& attr) { return static_cast<AttrKind>(attr.index()); }

// A node has exactly the attributes that its op declares, so a misspelt one is never ignored.
struct Attrs : std::map<std::string, Attr, std::less<>> {
  using map::map;

  // The attribute must exist and have this type.
  template <typename T>
  const T& Get(std::string_view name) const {
    return std::get<T>(Find(name));
  }

 private:
  const Attr& Find(std::string_view name) const;
};

}  // namespace heddle::ir
