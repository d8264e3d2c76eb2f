// The commands and their errors.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/cli_fixture.h"

namespace heddle {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr std::string_view kRunSeven = "--input image=digits/seven.npy";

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
  EXPECT_THAT(Heddle(run + " --precision i8").err, HasSubstr("i8: write f32, bf16, f16 or int8"));

  Succeed("compile sum.hir -o sum.heddle");
  ExpectFailure("run sum.heddle --precision f32", {"sum.heddle: --precision was settled"});
  ASSERT_TRUE(fs::remove(Path("install/heddle_plugins/libprecision.so")));
  EXPECT_THAT(Succeed(run + " --precision f32"), HasSubstr("{2306}"));
  ExpectFailure(run + " --precision bf16", {"no plugin", R"(the option "precision")"});
}

TEST_F(CliTest, APassOptionMustBeOneThatIsListed) {
  EXPECT_THAT(Succeed("plugins"), HasSubstr("Option precision: "));
  ExpectFailure("compile digits -o out --pass-option unroll=4", {R"(the option "unroll")"});
}

TEST_F(CliTest, DimFixesADimension) {
  Succeed("compile digits --dim batch=2 -o two.heddle");
  ExpectFailure(absl::StrCat("run two.heddle ", kRunSeven), {"must be f32[2,1,8,8]"});
  ExpectFailure("run two.heddle --dim batch=1", {"two.heddle", "settled"});
  EXPECT_THAT(Succeed("opt squares.hir --dim n=5"), HasSubstr("%0: f32[5,2] = mul(%x, %x)"));
  ExpectFailure("opt squares.hir --dim m=5", {"squares.hir", "\"m\"", "dimensions are: n"});
}

TEST_F(CliTest, ARangeLeavesADimensionFreeEvenBeyondItsEnds) {
  Succeed("compile digits --dim batch=2..8 -o some.heddle");
  EXPECT_THAT(Succeed(absl::StrCat("run some.heddle ", kRunSeven)), HasSubstr(" 0.999999, "));
  Succeed("check digits --dim batch=2..8");  // Its batch is 10.
  EXPECT_EQ(Succeed("explain digits/model.onnx --dim batch=2..8 --json").find("Sizes take"),
            std::string::npos);
  ExpectFailure("opt squares.hir --dim m=1..5", {"squares.hir", "\"m\"", "dimensions are: n"});
}

TEST_F(CliTest, OptPrintsKernels) {
  EXPECT_THAT(Succeed("opt squares.hir --kernels"),
              AllOf(HasSubstr("kernel "), HasSubstr("store ")));
}

TEST_F(CliTest, CheckGivesALinePerFolderAndGoesOn) {
  for (const std::string name : {"good", "near", "missing", "surplus", "broken"}) {
    Write(name + "/model.hir", kSquares);
    Save(name + "/test_data_set_0/input_0.npy", Floats({1, 2}, {2, 3}));
    Save(name + "/test_data_set_0/output_0.npy", Floats({1, 2}, {4, 9}));
    Save(name + "/test_data_set_0/output_1.npy", Ints({1, 2}, {4, 9}));
  }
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
  EXPECT_THAT(Succeed("bench digits --runs 2 --profile --json"),
              AllOf(HasSubstr("\"gflops_per_s\""), HasSubstr("\"nodes\": [")));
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
        "run digits squares.hir", "run digits --input image=", "run digits --dim batch=-1",
        "run digits --dim n=1 --dim n=2", "run digits --threads 0", "run digits --target llvm:cpu",
        "run digits --pass-option unroll", "run digits --pass-option wrt=image",
        "bench digits --runs 0", "check digits --rtol -1", "check digits --atol nan"}) {
    const Outcome outcome = Heddle(args);
    EXPECT_EQ(outcome.status, 2) << args;
    EXPECT_THAT(outcome.out, IsEmpty()) << args;
    EXPECT_THAT(outcome.err, Not(IsEmpty())) << args;
  }
  EXPECT_THAT(Succeed("run --help"), HasSubstr("--output-dir"));
  EXPECT_THAT(Succeed("--version"), ContainsRegex("^heddle [0-9]+[.][0-9]+[.][0-9]+\n$"));
}

TEST_F(CliTest, AGradientThatIsSavedAsTextCanBeDifferentiatedAgain) {
  Write("first.hir", Succeed("opt squares.hir --wrt x --pass autodiff"));
  EXPECT_THAT(Succeed("run first.hir --wrt x --of x_grad --input x=x.npy"),
              HasSubstr("x_grad: f32[1,2] {3, -6}\nx_grad_2: f32[1,2] {2, 2}\n"));
}

}  // namespace
}  // namespace heddle
