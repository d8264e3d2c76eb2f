// The host functions that Heddle's own importer and passes call.

#include <vector>

#include "absl/base/no_destructor.h"
#include "plugins/host/call.h"

namespace heddle::host {

Functions BucketFunctions();
Functions NumericFunctions();
Functions RegexFunctions();
Functions SelectionFunctions();
Functions TextFunctions();

namespace {

std::vector<HeddlePluginEntry> AllFunctions() {
  std::vector<HeddlePluginEntry> entries;
  for (const Functions family : {
           BucketFunctions(),
           NumericFunctions(),
           RegexFunctions(),
           SelectionFunctions(),
           TextFunctions(),
       }) {
    entries.insert(entries.end(), family.begin(), family.end());
  }
  return entries;
}

}  // namespace
}  // namespace heddle::host

const HeddlePluginTable* heddle_plugin_table() {
  static const absl::NoDestructor kEntries(heddle::host::AllFunctions());
  static const HeddlePluginTable kTable = {
      .size = sizeof(HeddlePluginTable),
      .abi_version = kHeddlePluginAbiVersion,
      .name = "host_functions",
      .entry_count = kEntries->size(),
      .entries = kEntries->data(),
  };
  return &kTable;
}
