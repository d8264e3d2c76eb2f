// Runs the real `heddle` binary as a user would.

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/npy.h"
#include "runtime/tensor.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

// Has a symbolic dimension, and two outputs of different types.
constexpr std::string_view kSquares = R"(
func @main(%x: f32[n,2]) {
  %y = mul(%x, %x)
  %i = cast(%y, to = i64)
  return %y as "squares", %i
})";

constexpr std::string_view kRunSeven = "--input image=digits/seven.npy";

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

Tensor Floats(std::vector<int64_t> shape, const std::vector<double>& values) {
  return Tensor::FromFloats(DType::kF32, std::move(shape), values);
}

Tensor Ints(std::vector<int64_t> shape, const std::vector<int64_t>& values) {
  return Tensor::FromInts(DType::kI64, std::move(shape), values);
}

// Gives each test a working directory and an installation of its own, to damage as it likes.
class CliTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(root_);
    fs::create_directories(root_ / "install/heddle_plugins");
    // They find their neighbours by their own real paths, so these must be copies.
    fs::copy("heddle_linked", root_ / "install/heddle");
    for (const char* file :
         {"libheddle_compiler.so", "libheddle_core.so", "libheddle_runtime.so"}) {
      fs::copy(file, root_ / "install");
    }
    for (const fs::path& plugin : fs::directory_iterator("heddle_plugins")) {
      fs::create_symlink(fs::absolute(plugin), root_ / "install" / plugin);
    }
    fs::copy("examples/digits", root_ / "digits", fs::copy_options::recursive);
    Write("squares.hir", kSquares);
    Save("x.npy", Floats({1, 2}, {1.5, -3}));
  }

  fs::path Path(std::string_view name) const { return root_ / name; }

  std::string Read(std::string_view name) const {
    return (std::ostringstream() << std::ifstream(Path(name)).rdbuf()).str();
  }

  void Write(std::string_view name, std::string_view contents) const {
    fs::create_directories(Path(name).parent_path());
    std::ofstream(Path(name)) << contents;
  }

  void Save(std::string_view name, const Tensor& tensor) const {
    fs::create_directories(Path(name).parent_path());
    ASSERT_EQ(runtime::WriteNpy(tensor, Path(name)), absl::OkStatus());
  }

  Tensor Load(std::string_view name) const { return runtime::ReadNpy(Path(name)).value(); }

  // Writes a test folder that passes.
  void WriteFolder(const std::string& name) const {
    Write(name + "/model.hir", kSquares);
    Save(name + "/test_data_set_0/input_0.npy", Floats({1, 2}, {2, 3}));
    Save(name + "/test_data_set_0/output_0.npy", Floats({1, 2}, {4, 9}));
    Save(name + "/test_data_set_0/output_1.npy", Ints({1, 2}, {4, 9}));
  }

  Outcome Heddle(std::string_view args, std::string_view environment = "") const {
    const std::string command = absl::StrCat("cd '", root_.string(), "' && ", environment,
                                             " install/heddle ", args, " >.out 2>.err");
    const int status = std::system(command.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read(".out"), Read(".err")};
  }

  // Returns the standard output of a command that must succeed without a message.
  std::string Succeed(std::string_view args, std::string_view environment = "") const {
    const Outcome outcome = Heddle(args, environment);
    EXPECT_EQ(outcome.status, 0) << args;
    EXPECT_THAT(outcome.err, IsEmpty()) << args;
    return outcome.out;
  }

  // Expects a message that has all of `causes`, exit status 1, and no trace of "out".
  void ExpectFailure(std::string_view args, std::initializer_list<const char*> causes) const {
    SCOPED_TRACE(args);
    const Outcome outcome = Heddle(args);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, IsEmpty());
    for (const char* cause : causes) EXPECT_THAT(outcome.err, HasSubstr(cause));
    for (const fs::path& entry : fs::directory_iterator(root_)) {
      EXPECT_THAT(entry.filename().string(), Not(StartsWith("out")));
    }
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "cli";
};

TEST_F(CliTest, RunReadsADigit) {
  EXPECT_THAT(Succeed(absl::StrCat("run digits/model.onnx --output-dir out ", kRunSeven)),
              StartsWith("probabilities: f32[1,10] {"));
  EXPECT_GT(Load("out/output_0.npy").FloatAt(7), 0.9);
}

TEST_F(CliTest, RunPrintsAndSavesEveryOutput) {
  EXPECT_EQ(Succeed("run --input x=x.npy squares.hir --output-dir out/nested --threads 2"),
            "squares: f32[1,2] {2.25, 9}\noutput_1: i64[1,2] {2, 9}\n");
  EXPECT_TRUE(Load("out/nested/output_0.npy") == Floats({1, 2}, {2.25, 9}));
  EXPECT_TRUE(Load("out/nested/output_1.npy") == Ints({1, 2}, {2, 9}));
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(Path("out/nested"))), 2);
}

TEST_F(CliTest, RunTakesAFoldersInputsUnlessTheyAreGiven) {
  const std::string summary = Succeed("run digits");
  EXPECT_THAT(summary, StartsWith("probabilities: f32[10,10] min "));
  EXPECT_EQ(Succeed("run digits/model.onnx --input image=digits/test_data_set_0/input_0.pb"),
            summary);
  EXPECT_THAT(Succeed(absl::StrCat("run digits ", kRunSeven)), HasSubstr("f32[1,10]"));
}

TEST_F(CliTest, PathsAreRelativeToTheUserUnderBazelRun) {
  EXPECT_THAT(
      Succeed("run model.onnx --input image=seven.npy", "BUILD_WORKING_DIRECTORY=\"$PWD/digits\""),
      HasSubstr("f32[1,10]"));
}

TEST_F(CliTest, VerboseLogsToStandardErrorAlone) {
  const Outcome outcome = Heddle("run squares.hir --input x=x.npy --verbose");
  EXPECT_EQ(outcome.out, Succeed("run squares.hir --input x=x.npy"));
  EXPECT_THAT(outcome.err, Not(IsEmpty()));
}

TEST_F(CliTest, CompiledFileRunsWithThePluginsDeleted) {
  const std::string expected = Succeed(absl::StrCat("run digits/model.onnx ", kRunSeven));
  EXPECT_EQ(Succeed("compile digits/model.onnx -o digits.heddle"), "");
  fs::remove_all(Path("install/heddle_plugins"));
  EXPECT_EQ(Succeed(absl::StrCat("run digits.heddle ", kRunSeven)), expected);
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

TEST_F(CliTest, PrecisionRoundsOperandsAndNeedsItsPlugin) {
  Write("sum.hir", R"(func @main(%x: f32[1,2]) {
    %w = constant(value = f32[2,1] {1, 1})
    %y = matmul(%x, %w)
    return %y
  })");
  Save("x.npy", Floats({1, 2}, {257, 2049}));
  // Each run may find the one before it in the cache.
  const std::string run = "run sum.hir --input x=x.npy --cache cache";
  EXPECT_THAT(Succeed(run), HasSubstr("{2306}"));
  EXPECT_THAT(Succeed(run + " --precision f16"), HasSubstr("{2305}"));
  EXPECT_THAT(Succeed(run + " --precision bf16"), HasSubstr("{2304}"));
  EXPECT_THAT(Heddle(run + " --precision i8").err, HasSubstr("i8: write f32, bf16 or f16"));

  Succeed("compile sum.hir -o sum.heddle");
  ExpectFailure("run sum.heddle --precision bf16", {"sum.heddle", "settled"});
  ASSERT_TRUE(fs::remove(Path("install/heddle_plugins/libprecision.so")));
  EXPECT_THAT(Succeed(run + " --precision f32"), HasSubstr("{2306}"));
  ExpectFailure(run + " --precision bf16", {"no plugin", "--precision"});
}

TEST_F(CliTest, DimFixesADimension) {
  Succeed("compile digits --dim batch=2 -o two.heddle");
  ExpectFailure(absl::StrCat("run two.heddle ", kRunSeven), {"must be f32[2,1,8,8]"});
  ExpectFailure("run two.heddle --dim batch=1", {"two.heddle", "settled"});
  EXPECT_THAT(Succeed("opt squares.hir --dim n=5"), HasSubstr("%0: f32[5,2] = mul(%x, %x)"));
  ExpectFailure("opt squares.hir --dim m=5", {"squares.hir", "\"m\"", "dimensions are: n"});
}

TEST_F(CliTest, CheckGivesALinePerFolderAndGoesOn) {
  for (const char* name : {"good", "near", "missing", "surplus", "broken"}) WriteFolder(name);
  fs::copy(Path("near/test_data_set_0"), Path("near/test_data_set_1"));
  Save("near/test_data_set_1/output_0.npy", Floats({1, 2}, {4, 9.5}));
  fs::remove(Path("missing/test_data_set_0/output_1.npy"));
  Save("surplus/test_data_set_0/input_1.npy", Floats({}, {0}));
  Write("broken/model.hir", "func");
  Write("empty/model.hir", kSquares);

  const Outcome outcome = Heddle("check near missing surplus broken empty absent good digits");
  EXPECT_EQ(outcome.status, 1);
  const std::vector<std::string> lines = absl::StrSplit(outcome.out, '\n');
  EXPECT_THAT(lines,
              ElementsAre("FAIL near: test_data_set_1: output \"squares\" differs in 1 of 2 "
                          "elements; at [0,1] it is 9, but 9.5 is expected",
                          StartsWith("FAIL missing: test_data_set_0: output_1.pb is missing"),
                          StartsWith("FAIL surplus: test_data_set_0/input_1.npy: a surplus"),
                          StartsWith("FAIL broken: model.hir:1:5: expected"),
                          "FAIL empty: the folder has no test_data_set_0",
                          "FAIL absent: No such file or directory", "PASS good", "PASS digits",
                          "2 passed, 6 failed", ""));
  EXPECT_EQ(Succeed("check near --rtol 0.1"), "PASS near\n1 passed, 0 failed\n");
  EXPECT_EQ(Succeed("check near --atol 0.6 --target interpreter"),
            "PASS near\n1 passed, 0 failed\n");
}

TEST_F(CliTest, BenchReportsTimesAndAProfile) {
  const std::string json = Succeed("bench digits --runs 2 --threads 1 --json");
  for (const char* key : {"median_ms", "compile_ms", "peak_rss_mb"}) {
    EXPECT_THAT(json, ContainsRegex(absl::StrCat("\"", key, "\": [0-9.]*[1-9]")));
  }
  EXPECT_THAT(json, AllOf(StartsWith("{"), HasSubstr("\"runs\": 2,"), Not(HasSubstr("profile"))));
  EXPECT_THAT(Succeed("bench digits --runs 2 --profile"),
              AllOf(HasSubstr("GFLOP/s"), ContainsRegex("% .*/0/Conv"), HasSubstr("median")));
  EXPECT_THAT(Succeed("bench digits --runs 2 --profile --json"), HasSubstr("\"gflops_per_s\""));
}

TEST_F(CliTest, BenchGeneratesInputsOfFixedShapes) {
  EXPECT_THAT(Succeed("bench squares.hir --dim n=4"), StartsWith("median"));
  ExpectFailure("bench squares.hir", {"\"x\" is f32[n,2]", "--dim n=N"});
}

TEST_F(CliTest, OptPrintsTextThatRunsAsTheModelDoes) {
  const std::string text = Succeed("opt digits/model.onnx");
  Write("text/model.hir", text);
  fs::copy(Path("digits/test_data_set_0"), Path("text/test_data_set_0"));
  EXPECT_EQ(Succeed("opt text/model.hir"), text);
  EXPECT_EQ(Succeed("check text"), "PASS text\n1 passed, 0 failed\n");
  ExpectFailure("opt squares.hir --pass simplfy", {"\"simplfy\"", "simplify"});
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

class CliDeviceTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    for (const char* plugin : {"tests/libpretend_driver.so", "tests/libpretend_target.so"}) {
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
  fs::copy("tests/libpretend_driver.so", Path("install/heddle_plugins"));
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

TEST_F(CliTest, MissingFilesAreNamed) {
  for (const char* model : {"no.onnx", "no.hir", "no.heddle", "no_extension"}) {
    ExpectFailure(absl::StrCat("compile -o out.heddle ", model), {model, "No such file"});
  }
  for (const char* tensor : {"no.npy", "no.pb"}) {
    ExpectFailure(absl::StrCat("run squares.hir --output-dir out --input x=", tensor),
                  {tensor, "No such file"});
  }
  ExpectFailure("compile squares.hir -o no/folder.heddle", {"no/folder.heddle", "No such file"});
  ExpectFailure("run digits --plugin-path nowhere", {"nowhere: no such plugin folder"});
}

TEST_F(CliTest, TruncatedFilesAreNamed) {
  const auto halve = [&](std::string_view from, std::string_view to) {
    const std::string whole = Read(from);
    Write(to, whole.substr(0, whole.size() / 2));
  };
  Succeed("compile squares.hir -o squares.heddle");
  halve("digits/model.onnx", "cut.onnx");
  halve("squares.hir", "cut.hir");
  halve("squares.heddle", "cut.heddle");
  halve("digits/seven.npy", "cut.npy");
  halve("digits/test_data_set_0/input_0.pb", "cut.pb");
  ExpectFailure("compile cut.onnx -o out.heddle", {"cut.onnx: ", "truncated"});
  ExpectFailure("compile cut.hir -o out.heddle", {"cut.hir:4:", "the end of the text"});
  ExpectFailure("run cut.heddle --output-dir out", {"cut.heddle: ", "truncated"});
  ExpectFailure("run digits --input image=cut.npy --output-dir out", {"cut.npy: ", "truncated"});
  ExpectFailure("run digits --input image=cut.pb --output-dir out", {"cut.pb: ", "truncated"});
}

TEST_F(CliTest, UnsupportedOpsAreListedTogether) {
  // Field 4 of a node, its op, is tagged '"' and then its length.
  Write("odd.onnx",
        absl::StrReplaceAll(Read("digits/model.onnx"),
                            {{"\"\4Relu", "\"\4Frob"}, {"\"\7Softmax", "\"\7Twiddle"}}));
  ExpectFailure("compile odd.onnx -o out.heddle",
                {"odd.onnx", "Frob", "\"/1/Relu\"", "\"/4/Relu\"", "Twiddle", "\"/8/Softmax\""});
}

TEST_F(CliTest, WrongInputsAreExplained) {
  Save("wide.npy", Floats({1, 3}, {1, 2, 3}));
  Save("ints.npy", Ints({1, 2}, {1, 2}));
  const std::string run = "run squares.hir --output-dir out";
  ExpectFailure(run, {"missing input \"x\""});
  ExpectFailure(run + " --input y=x.npy", {"no input \"y\"", "f32[n,2]"});
  ExpectFailure(run + " --input x=wide.npy", {"\"x\" must be f32[n,2], but is f32[1,3]"});
  ExpectFailure(run + " --input x=ints.npy", {"\"x\" takes f32, but is given i64"});
  ExpectFailure(run + " --input x=squares.hir", {"squares.hir: no plugin reads a tensor", ".pb"});
}

TEST_F(CliTest, FailureLeavesExistingFilesWhole) {
  Write("old.heddle", "old");
  Write("bad.hir", "func @main() {");
  ExpectFailure("compile bad.hir -o old.heddle", {"bad.hir:1:15: "});
  ExpectFailure("compile squares.hir --target interpreter -o old.heddle", {"interpreted"});
  EXPECT_EQ(Read("old.heddle"), "old");

  ExpectFailure("compile squares.hir -o ./squares.hir", {"would replace the model"});
  EXPECT_EQ(Read("squares.hir"), kSquares);

  Write("old/output_0.npy", "old");
  fs::create_directory(Path("old/output_1.npy"));
  ExpectFailure("run squares.hir --input x=x.npy --output-dir old", {"output_1.npy: cannot write"});
  EXPECT_EQ(Read("old/output_0.npy"), "old");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(Path("old"))), 2);
}

TEST_F(CliTest, WrongUsageExitsWithTwo) {
  for (const char* args :
       {"", "frobnicate", "run", "check", "compile digits", "run digits --frobnicate",
        "run digits squares.hir", "run digits --input image", "run digits --dim batch=-1",
        "run digits --dim n=1 --dim n=2", "run digits --threads 0", "run digits --target llvm:cpu",
        "bench digits --runs 0", "check digits --rtol -1", "check digits --atol nan"}) {
    const Outcome outcome = Heddle(args);
    EXPECT_EQ(outcome.status, 2) << args;
    EXPECT_THAT(outcome.out, IsEmpty()) << args;
    EXPECT_THAT(outcome.err, Not(IsEmpty())) << args;
  }
  EXPECT_THAT(Succeed("run --help"), HasSubstr("--output-dir"));
}

TEST_F(CliTest, AGradientThatIsSavedAsTextCanBeDifferentiatedAgain) {
  Write("first.hir", Succeed("opt squares.hir --wrt x --pass autodiff"));
  EXPECT_THAT(Succeed("run first.hir --wrt x --of x_grad --input x=x.npy"),
              HasSubstr("x_grad: f32[1,2] {3, -6}\nx_grad_2: f32[1,2] {2, 2}\n"));
}

}  // namespace
}  // namespace heddle
