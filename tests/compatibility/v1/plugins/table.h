// The registration table: all that the loader knows of a plugin. This header is plain C.
//
// A plugin is a shared library that exports `heddle_plugin_table`. The table and all that it
// points to belong to the plugin and stay valid for good: a loaded plugin is never unloaded.
//
// Compatibility. Later releases may add kinds of entry, which earlier ones pass over, and fields at
// the end of the table, which they read only if its `size` covers them. An entry never grows. Any
// other change takes a new ABI version, and plugins of the earlier versions still load. C++ entries
// are the exception: they load only where their stamp matches.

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
  size_t size;           // sizeof(struct HeddlePluginTable), as the plugin was built.
  uint32_t abi_version;  // kHeddlePluginAbiVersion, likewise.
  const char* name;
  // Identifies the SDK headers and toolchain that C++ entries were built with. Null if there are
  // none.
  const char* sdk_stamp;
  size_t entry_count;
  const struct HeddlePluginEntry* entries;
};

__attribute__((visibility("default"))) const struct HeddlePluginTable* heddle_plugin_table(void);

#ifdef __cplusplus
}
#endif
