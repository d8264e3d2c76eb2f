// The SDK, with which a plugin adds ops, passes and targets. It names its entries in one line:
//
//   const heddle::PassDef kPass = {.name = "fold_transposes", ...};
//   HEDDLE_PLUGIN("fold_transposes", heddle::Entry(kPass));
//
// The SDK is this header and those that it includes, but for what they mark as internal. Source
// that uses it compiles with every later release. A struct may gain fields, which have defaults, so
// name those that you initialise. An enum may gain values, so give each switch a default.

#pragma once

#include <iterator>

#include "ir/builder.h"
#include "ir/expr_walk.h"
#include "ir/op.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "plugins/pass.h"
#include "plugins/sdk_stamp.h"
#include "plugins/table.h"
#include "plugins/target.h"

namespace heddle {

inline HeddlePluginEntry Entry(const PassDef& def) { return {kHeddleEntryPass, def.name, &def}; }
inline HeddlePluginEntry Entry(const TargetDef& def) {
  return {kHeddleEntryTarget, def.name, &def};
}
// The op's name must be a string literal.
inline HeddlePluginEntry Entry(const ir::OpDef& def) {
  return {kHeddleEntryOp, def.name.data(), &def};  // NOLINT(*-stringview-data-usage)
}

}  // namespace heddle

#define HEDDLE_PLUGIN(plugin_name, ...)                                  \
  extern "C" const HeddlePluginTable* heddle_plugin_table() {            \
    static const HeddlePluginEntry kEntries[] = {__VA_ARGS__};           \
    static const HeddlePluginTable kTable = {                            \
        sizeof(HeddlePluginTable), kHeddlePluginAbiVersion, plugin_name, \
        HEDDLE_SDK_STAMP,          std::size(kEntries),     kEntries};   \
    return &kTable;                                                      \
  }                                                                      \
  static_assert(true)
