// The registration table: all that the loader knows of a plugin. This header is plain C.
//
// A plugin is a shared library that exports `heddle_plugin_table`. The table and all that it
// points to belong to the plugin and stay valid for good: a loaded plugin is never unloaded.
//
// Appending a field to the table or adding an entry kind keeps the ABI version. Any other change
// raises it.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { kHeddlePluginAbiVersion = 1 };

// What an entry's `definition` points to. The first four are C++ types of the SDK.
enum HeddleEntryKind {
  kHeddleEntryOp = 1,            // heddle::ir::OpDef
  kHeddleEntryImporter = 2,      // heddle::ImporterDef
  kHeddleEntryPass = 3,          // heddle::PassDef
  kHeddleEntryTarget = 4,        // heddle::TargetDef
  kHeddleEntryDriver = 5,        // struct HeddleDriver, of plugins/driver.h. It needs no SDK stamp.
  kHeddleEntryHostFunction = 6,  // struct HeddleHostFunction, of plugins/host_function.h. Nor this.
};

struct HeddlePluginEntry {
  uint32_t kind;     // A HeddleEntryKind.
  const char* name;  // Unique among the entries of its kind.
  const void* definition;
};

struct HeddlePluginTable {
  size_t size;  // sizeof(struct HeddlePluginTable), as the plugin was built.
  uint32_t abi_version;
  const char* name;
  // Identifies the SDK headers and toolchain that C++ entries were built with.
  const char* sdk_stamp;
  size_t entry_count;
  const struct HeddlePluginEntry* entries;
};

__attribute__((visibility("default"))) const struct HeddlePluginTable* heddle_plugin_table(void);

#ifdef __cplusplus
}
#endif
