// What a compiler plugin implements. A plugin names its entries in one line:
//
//   const heddle::PassDef kPass = {.name = "fold_transposes", ...};
//   HEDDLE_PLUGIN("fold_transposes", heddle::Entry(kPass));

#pragma once

#include <iterator>

#include "ir/op.h"
#include "plugins/importer.h"
#include "plugins/pass.h"
#include "plugins/sdk_stamp.h"
#include "plugins/table.h"
#include "plugins/target.h"

namespace heddle {

inline HeddlePluginEntry Entry(const ImporterDef& def) {
  return {kHeddleEntryImporter, def.name, &def};
}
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
