#include "plugins/loader.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Strings = std::vector<std::string>;

class LoaderTest : public testing::Test {
 protected:
  LoaderTest() { unsetenv("HEDDLE_PLUGIN_PATH"); }

  // Copies a file to `name` in this test's folder.
  fs::path Copy(const fs::path& from, const std::string& name) const {
    const fs::path to = folder_ / name;
    fs::create_directories(to.parent_path());
    fs::copy_file(from, to);
    fs::permissions(to, fs::perms::owner_all);
    return to;
  }

  fs::path Install(const std::string& plugin, const std::string& name) const {
    return Copy("plugins/testdata/lib" + plugin + ".so", name);
  }

  static Strings Names(const LoadedPlugins& loaded) {
    Strings names;
    for (const LoadedPlugin& plugin : loaded.plugins) names.push_back(plugin.name);
    return names;
  }

  // Expects that `file` alone is refused, and that a later plugin still loads. Removes `file`.
  void ExpectRefused(const fs::path& file, const std::string& cause) const {
    SCOPED_TRACE(file);
    if (!fs::exists(folder_ / "z.so")) Install("beta", "z.so");
    const LoadedPlugins loaded = LoadPlugins(Strings{folder_}, "stamp");
    fs::remove(file);
    EXPECT_THAT(Names(loaded), testing::Contains("beta"));
    ASSERT_EQ(loaded.errors.size(), 1);
    EXPECT_EQ(loaded.errors[0].file, file);
    EXPECT_THAT(loaded.errors[0].message, StartsWith(file.string() + ": "));
    EXPECT_THAT(loaded.errors[0].message, HasSubstr(cause));
  }

  const fs::path folder_ =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(LoaderTest, LoadsLibrariesInSortedOrder) {
  Install("alpha", "2.so");
  const fs::path beta = Install("beta", "1.so");
  Install("wrong_abi", "3.so.disabled");
  const LoadedPlugins loaded = LoadPlugins(Strings{folder_, folder_ / "absent"}, "stamp");
  EXPECT_TRUE(loaded.errors.empty());
  ASSERT_THAT(Names(loaded), ElementsAre("beta", "alpha"));
  EXPECT_EQ(loaded.plugins[0].file, beta);
  ASSERT_EQ(loaded.plugins[1].entries.size(), 2);
  const HeddlePluginEntry& entry = loaded.plugins[1].entries[1];
  EXPECT_EQ(EntryKindName(entry.kind), "pass");
  EXPECT_STREQ(entry.name, "fold");
  EXPECT_EQ(*static_cast<const int*>(entry.definition), 42);
}

TEST_F(LoaderTest, TheRuntimeOpensNoPluginThatLinksTheCore) {
  Install("beta", "a.so");
  Install("unresolved", "b.so");  // Opening this one is an error.
  Install("alpha", "c.so");
  const LoadedPlugins loaded = LoadRuntimePlugins(Strings{folder_});
  EXPECT_THAT(Names(loaded), ElementsAre("beta"));
  EXPECT_TRUE(loaded.errors.empty());
}

TEST_F(LoaderTest, AFileReachedTwiceIsNoDuplicate) {
  fs::create_symlink(Install("alpha", "a.so"), folder_ / "link.so");
  const LoadedPlugins loaded = LoadPlugins(Strings{folder_, folder_ / "."}, "stamp");
  EXPECT_THAT(Names(loaded), ElementsAre("alpha"));
  EXPECT_TRUE(loaded.errors.empty());
}

TEST_F(LoaderTest, RefusesIncompatibleLibraries) {
  ExpectRefused(Install("wrong_abi", "a.so"), "ABI version 999, but this Heddle needs 1. Rebuild");
  ExpectRefused(Install("wrong_stamp", "b.so"),
                "(stamp other, but this Heddle has stamp). Rebuild");
  ExpectRefused(Install("no_table", "c.so"), "lacks the symbol heddle_plugin_table");
  ExpectRefused(Install("unresolved", "d.so"), "FunctionThatNoLibraryDefines");
}

TEST_F(LoaderTest, RefusesDamagedFiles) {
  const fs::path file = folder_ / "a.so";
  for (size_t size : {10, 100, 1000, 3000}) {
    fs::resize_file(Install("alpha", "a.so"), size);
    ExpectRefused(file, "truncated");
  }
  std::ofstream(file) << "some text";
  ExpectRefused(file, "not a shared library");
  fs::create_symlink(folder_ / "absent", file);
  ExpectRefused(file, "No such file");
}

TEST_F(LoaderTest, RefusesDuplicatesWhole) {
  const std::string first = Install("alpha", "a.so");
  ExpectRefused(Install("alpha", "b.so"),
                "duplicate plugin name \"alpha\": it is already registered by " + first);
  // This one is also called beta, and must not keep that name from the later plugin.
  ExpectRefused(Install("same_pass", "c.so"), "duplicate pass name \"fold\"");
}

TEST_F(LoaderTest, SearchesGivenFoldersThenTheEnvironmentThenTheInstallation) {
  setenv("HEDDLE_PLUGIN_PATH", ":one::two:", /*overwrite=*/1);
  EXPECT_THAT(PluginSearchPath(Strings{"plugins", ""}).value(),
              ElementsAre("plugins", "one", "two", InstalledPluginFolder()));
  EXPECT_THAT(PluginSearchPath(Strings{"absent"}).status().message(),
              StartsWith("absent: no such plugin folder"));
}

TEST_F(LoaderTest, ACopiedInstallationUsesItsOwnPlugins) {
  const fs::path program = Copy("plugins/testdata/list_plugins", "list_plugins");
  for (const char* library : {"libheddle_runtime.so", "libheddle_core.so"})
    Copy(fs::path(InstalledPluginFolder()).replace_filename(library), library);
  const fs::path alpha = Install("alpha", "heddle_plugins/a.so");
  Install("beta", "heddle_plugins/b.so");
  const auto list = [&] {
    testing::internal::CaptureStdout();
    EXPECT_EQ(std::system(("cd / && '" + program.string() + "'").c_str()), 0);
    return testing::internal::GetCapturedStdout();
  };
  EXPECT_EQ(list(), "alpha beta ");
  fs::remove(alpha);
  EXPECT_EQ(list(), "beta ");
}

}  // namespace
}  // namespace heddle
