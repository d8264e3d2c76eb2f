// The host functions that Heddle's own importer and passes call.

#include "runtime/functions/call.h"

const HeddlePluginTable* heddle_plugin_table() {
  static const HeddlePluginTable kTable = {
      .size = sizeof(HeddlePluginTable),
      .abi_version = kHeddlePluginAbiVersion,
      .name = "host_functions",
      .entry_count = heddle::host::AllFunctions().size(),
      .entries = heddle::host::AllFunctions().data(),
  };
  return &kTable;
}
