// The command with plugins added, removed and broken, and with a device that a plugin pretends to
// be.

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/cli_fixture.h"

namespace heddle {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

TEST_F(CliTest, CompiledFileRunsWithThePluginsDeleted) {
  const std::string expected = Succeed("run digits/model.onnx --input image=digits/seven.npy");
  EXPECT_EQ(Succeed("compile digits/model.onnx -o digits.heddle"), "");
  fs::remove_all(Path("install/heddle_plugins"));
  EXPECT_EQ(Succeed("run digits.heddle --input image=digits/seven.npy"), expected);
  ExpectFailure("run digits/model.onnx", {"digits/model.onnx: no plugin reads"});
}

TEST_F(CliTest, ModelIsInterpretedWithTheLlvmPluginDeleted) {
  ASSERT_TRUE(fs::remove(Path("install/heddle_plugins/libllvm.so")));
  const Outcome outcome = Heddle("check digits");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "PASS digits\n1 passed, 0 failed\n");
  EXPECT_THAT(outcome.err, ContainsRegex("warning: .*interpreted"));
  ExpectFailure("compile digits -o out.heddle", {"interpreted"});
  ExpectFailure("run digits --target llvm", {"llvm"});
}

TEST_F(CliTest, DroppedInPassIsFoundOnThePluginPath) {
  fs::create_directory(Path("extra"));
  fs::copy("tests/libexp_to_abs.so", Path("extra"));
  Write("exp.hir", "func @main(%x: f32[1,2]) { %y = exp(%x) return %y }");

  EXPECT_THAT(Succeed("plugins"), AllOf(ContainsRegex("importer +onnx"),
                                        ContainsRegex("target +llvm"), Not(HasSubstr("exp_to"))));
  EXPECT_THAT(Succeed("plugins", "HEDDLE_PLUGIN_PATH=extra"),
              ContainsRegex("libexp_to_abs.so.\n +pass +exp_to_abs +Replaces exp with abs"));
  EXPECT_THAT(Succeed("opt exp.hir --pass exp_to_abs --plugin-path extra"), HasSubstr("abs(%x)"));
  EXPECT_THAT(Succeed("run exp.hir --input x=x.npy --plugin-path extra"), HasSubstr("{1.5, 3}"));
  EXPECT_THAT(Succeed("run exp.hir --input x=x.npy"), HasSubstr("{4.48169, "));
}

TEST_F(CliTest, BrokenPluginStopsWhateverLoadsPlugins) {
  Succeed("compile squares.hir -o squares.heddle");
  Write("install/heddle_plugins/libbroken.so", Read("install/libheddle_core.so").substr(0, 5000));
  for (const char* args : {"compile digits -o out.heddle", "run digits --output-dir out",
                           "check digits", "bench digits", "opt digits"}) {
    ExpectFailure(args, {"libbroken.so: ", "truncated"});
  }
  const Outcome listing = Heddle("plugins");
  EXPECT_EQ(listing.status, 1);
  EXPECT_THAT(listing.out, AllOf(ContainsRegex("not loaded .*libbroken.so"), HasSubstr("onnx")));
  EXPECT_THAT(listing.err, HasSubstr("truncated"));
  Succeed("run squares.heddle --input x=x.npy");
}

class CliDeviceTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    for (const char* plugin :
         {"tests/compatibility/libpretend_driver.so", "tests/compatibility/libpretend_target.so"}) {
      fs::copy(plugin, Path("install/heddle_plugins"));
    }
    Write("neg.hir", "func @main(%x: f32[n,2]) { %y = neg(%x) return %y }");
  }
};

TEST_F(CliDeviceTest, TheDeviceSuppliesTheArchitecture) {
  for (const char* target : {"pretend", "pretend:device=1", "pretend:arch=v1,device=1"}) {
    EXPECT_THAT(Succeed(absl::StrCat("run neg.hir --input x=x.npy --target ", target)),
                HasSubstr("{-1.5, 3}"));
  }
  EXPECT_THAT(Succeed("bench neg.hir --dim n=4 --profile --target pretend"), HasSubstr("neg"));
  ExpectFailure("run neg.hir --target pretend:arch=v1", {"pretend: ", "another architecture"});
  ExpectFailure("run neg.hir --target pretend:device=2", {"no device 2", "has 2"});
  ExpectFailure("run neg.hir --target pretend:device=first", {"\"device\"", "\"first\""});
}

TEST_F(CliDeviceTest, SplitsAModelAndExplainsIt) {
  Write("twice.hir", R"(
    func @main(%x: f32[n,2]) { %y = neg(%x) from "first"  %z = neg(%y) from "second" return %z })");
  const std::string split = "twice.hir --target pretend --place 'f*t=cpu' ";
  EXPECT_THAT(Succeed("explain " + split + "--input x=x.npy"),
              AllOf(ContainsRegex("first +cpu:0 +pinned"), ContainsRegex("cpu:0 +pretend:0 +8 B")));
  EXPECT_THAT(Succeed("bench " + split + "--input x=x.npy --json"),
              AllOf(HasSubstr("\"copies\": 1,"), HasSubstr("\"copied_bytes\": 8")));
  Succeed("compile " + split + "-o split.heddle");
  EXPECT_THAT(Succeed("explain split.heddle --input x=x.npy --profile --json --html page.html"),
              AllOf(HasSubstr("\"to\": \"pretend:0\""), HasSubstr("\"ms\": ")));
  EXPECT_TRUE(fs::exists(Path("page.html")));
  ExpectFailure("explain split.heddle --place 'first=cpu'", {"settled"});
  ExpectFailure("explain twice.hir --html twice.hir", {"replace the model"});
  EXPECT_EQ(Heddle("explain twice.hir --place first=cpu:x").status, 2);
}

TEST_F(CliDeviceTest, PlacingByCostAsksTheDriverForItsDevicesAndTheirMemory) {
  // Only the second device has this architecture.
  ExpectFailure("explain neg.hir --target pretend:arch=v1 --placement auto --dim n=2000000",
                {"does not fit", "pretend:1 needs 30.5 MiB and has 8.0 MiB"});
}

TEST_F(CliDeviceTest, OnlyDevicesNeedThePlanner) {
  fs::remove(Path("install/heddle_plugins/libdevice_planning.so"));
  ExpectFailure("run neg.hir --input x=x.npy --target pretend", {"device planning"});
  fs::remove(Path("install/heddle_plugins/libplacement.so"));
  EXPECT_THAT(Succeed("run neg.hir --input x=x.npy"), HasSubstr("{-1.5, 3}"));
}

TEST_F(CliDeviceTest, CompilingNeedsNoDriverAndRunningNothingElse) {
  fs::remove(Path("install/heddle_plugins/libpretend_driver.so"));
  ExpectFailure("compile neg.hir --target pretend -o out.heddle", {"driver", "pretend:arch="});
  Succeed("compile neg.hir --target pretend:arch=v0 -o neg.heddle");
  fs::remove_all(Path("install/heddle_plugins"));
  ExpectFailure("run neg.heddle --input x=x.npy", {"neg.heddle: ", "driver \"pretend\""});
  fs::create_directory(Path("install/heddle_plugins"));
  fs::copy("tests/compatibility/libpretend_driver.so", Path("install/heddle_plugins"));
  EXPECT_THAT(Succeed("run neg.heddle --input x=x.npy"), HasSubstr("{-1.5, 3}"));
}

TEST_F(CliDeviceTest, PluginsListsDevicesOrWhyThereAreNone) {
  EXPECT_THAT(Succeed("plugins"),
              ContainsRegex("driver +pretend +Device 0: Pretender .v0, 8 MiB.\n +Device 1"));
  EXPECT_THAT(Succeed("plugins", "PRETEND_UNPLUGGED=1"),
              HasSubstr("No devices (pretend: unplugged)"));
  const Outcome outcome = Heddle("run neg.hir --target pretend:arch=v0", "PRETEND_UNPLUGGED=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("neg.hir: pretend: unplugged"));
  Succeed("run neg.hir --input x=x.npy", "PRETEND_UNPLUGGED=1");
}

}  // namespace
}  // namespace heddle
