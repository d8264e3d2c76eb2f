// The command past the limits of docs/limits.md, and on a machine that runs out of memory or disk.

#include <csignal>
#include <string>
#include <string_view>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "onnx/defs/parser.h"
#include "tests/cli_fixture.h"

namespace heddle {
namespace {

using ::testing::HasSubstr;

// A sanitizer reserves terabytes of addresses, and has its own `new`.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kCanCapMemory = false;
#else
constexpr bool kCanCapMemory = true;
#endif

constexpr std::string_view kTwoGigabytes = kCanCapMemory ? "ulimit -v 2000000;" : "";

std::string Repeat(std::string_view text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

class LimitsTest : public CliTest {
 protected:
  // `text` is in ONNX's own syntax, without the header. The domain "local" is for its functions.
  void WriteOnnx(std::string_view name, std::string_view text) const {
    const std::string whole =
        absl::StrCat(R"(<ir_version: 10, opset_import: ["": 21, "local": 1]>)", text);
    onnx::ModelProto model;
    const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
    ASSERT_TRUE(status.IsOK()) << status.ErrorMessage();
    Write(name, model.SerializeAsString());
  }

  // Each thread reserves addresses of its own.
  void ExpectRefusal(std::string_view args, std::initializer_list<const char*> causes) const {
    ExpectFailure(absl::StrCat(args, " --threads 2"), causes, kTwoGigabytes);
  }
  void ExpectCompileRefusal(std::string_view args, std::initializer_list<const char*> causes) {
    ExpectRefusal(absl::StrCat("compile -o out.heddle ", args), causes);
  }
  std::string SucceedCapped(std::string_view args) const {
    return Succeed(absl::StrCat(args, " --threads 2"), kTwoGigabytes);
  }
};

TEST_F(LimitsTest, ATerabyteIsNeitherFoldedNorAllocated) {
  WriteOnnx("huge.onnx", R"(huge () => (float[?,?] y) {
    shape = Constant<value = int64[2] {524288, 524288}>()
    ones = ConstantOfShape<value = float[1] {1}>(shape)
    y = Exp(ones)
  })");
  SucceedCapped("compile huge.onnx -o huge.heddle");
  EXPECT_LT(fs::file_size(Path("huge.heddle")), 1 << 20);
  ExpectRefusal("run huge.heddle --output-dir out", {"out of memory", "1099511627776 bytes"});
}

TEST_F(LimitsTest, DimensionsThatOverflowAreRefused) {
  WriteOnnx("input.onnx", "g (float[4294967296,4294967296] x) => (float[?,?] y) { y = Exp(x) }");
  ExpectCompileRefusal("input.onnx", {"input.onnx", "too large"});
  WriteOnnx("result.onnx", R"(g (float[1] x) => (float[?,?] y) {
    shape = Constant<value = int64[2] {4294967296, 4294967296}>()
    [grow] y = Expand(x, shape)
  })");
  ExpectCompileRefusal("result.onnx", {"\"grow\"", "too large"});
  ExpectCompileRefusal("squares.hir --dim n=9223372036854775807", {"squares.hir", "too large"});
}

TEST_F(LimitsTest, DimensionsThatOverflowOnlyWhenRunningAreRefusedThen) {
  WriteOnnx("grow.onnx", "g (float[1,2] x, int64[3] s) => (float[?,?,?] y) { y = Expand(x, s) }");
  Save("s.npy", Ints({3}, {int64_t{1} << 32, int64_t{1} << 32, 2}));
  ExpectRefusal("run grow.onnx --input x=x.npy --input s=s.npy --output-dir out", {"memory"});
}

TEST_F(LimitsTest, RankIsLimited) {
  const auto write = [&](int rank) {
    const std::string type = absl::StrCat("float[", Repeat("1,", rank - 1), "2]");
    WriteOnnx("rank.onnx", absl::StrFormat("g (%s x) => (%s y) { y = Neg(x) }", type, type));
  };
  write(64);
  SucceedCapped("bench rank.onnx --runs 1");
  write(65);
  ExpectCompileRefusal("rank.onnx", {"rank.onnx", "65", "64"});
}

TEST_F(LimitsTest, NestingIsLimited) {
  constexpr int kDepth = 100'000;
  Write("deep.hir",
        absl::StrCat("func @f(%x: f32[", Repeat("(", kDepth), "1", Repeat(")", kDepth), "]) {}"));
  ExpectCompileRefusal("deep.hir", {"deep.hir:1:", "deep"});
}

TEST_F(LimitsTest, ACyclicGraphIsRefused) {
  WriteOnnx("ring.onnx", R"(g (float[2] x) => (float[2] y) {
    [first] a = Add(x, y)
    [second] y = Neg(a)
  })");
  ExpectCompileRefusal("ring.onnx", {"ring.onnx", "\"first\"", "cycle"});
}

TEST_F(LimitsTest, OnnxFunctionsThatCallEachOtherAreRefused) {
  WriteOnnx("calls.onnx", R"(g (float[2] x) => (float[2] y) { y = local.Ping(x) }
    <domain: "local", opset_import: ["local": 1]> Ping (a) => (b) { b = local.Pong(a) }
    <domain: "local", opset_import: ["local": 1]> Pong (a) => (b) { b = local.Ping(a) })");
  ExpectCompileRefusal("calls.onnx", {"calls.onnx", "Ping", "itself"});
}

TEST_F(LimitsTest, FunctionsThatInlineToTooManyNodesAreRefused) {
  constexpr std::string_view kHeader = R"(<domain: "local", opset_import: ["": 21, "local": 1]>)";
  std::string text = absl::StrCat("g (float[2] x) => (float[2] y) { y = local.F40(x) }", kHeader,
                                  "F0 (a) => (b) { b = Sin(a) }");
  for (int i = 1; i <= 40; ++i) {
    absl::StrAppendFormat(&text, "%s F%d (a) => (c) { b = local.F%d(a) c = local.F%d(b) }", kHeader,
                          i, i - 1, i - 1);
  }
  WriteOnnx("doubling.onnx", text);
  ExpectCompileRefusal("doubling.onnx", {"doubling.onnx", "nodes"});
}

TEST_F(LimitsTest, EndlessRecursionIsRefusedWhenItRuns) {
  Write("endless.hir", R"(
    func @main(%x: f32[1,2]) { %y = call(%x, callee = "again", results = [f32[1,2]]) return %y }
    func @again(%x: f32[1,2]) {
      %n = neg(%x)
      %y = call(%n, callee = "again", results = [f32[1,2]]) from "onward"
      return %y
    })");
  ExpectRefusal("run endless.hir --input x=x.npy --output-dir out", {"\"onward\"", "deep"});
}

TEST_F(LimitsTest, TheCompilerRunningOutOfMemoryIsAnError) {
  if (!kCanCapMemory) GTEST_SKIP() << "a sanitized program cannot start under a cap";
  std::string text = "func @f(%v0: f32[2]) {";
  constexpr int kNodes = 500'000;
  for (int i = 0; i < kNodes; ++i) absl::StrAppend(&text, " %v", i + 1, " = sin(%v", i, ")");
  Write("long.hir", absl::StrCat(text, " return %v", kNodes, " }"));
  ExpectFailure("compile long.hir -o out.heddle --threads 1", {"heddle: out of memory\n"},
                "ulimit -d 50000;");
}

// A limit on the size of files stops the write halfway: by a signal, or like a full disk if that
// is ignored.
class InterruptedWriteTest : public LimitsTest {
 protected:
  static constexpr std::string_view kCompile = "compile heavy.hir -o kept/old.heddle";
  static constexpr std::string_view kSmallFiles = "ulimit -c 0; ulimit -f 512;";

  void SetUp() override {
    LimitsTest::SetUp();
    Write("heavy.hir", absl::StrCat("func @f() { %w = constant(value = u8[3000000] base64 \"",
                                    Repeat("AQID", 1'000'000), "\") return %w }"));
    Write("kept/old.heddle", "old");
  }

  void ExpectOnlyTheOldFile() const {
    EXPECT_TRUE(Read("kept/old.heddle") == "old");
    EXPECT_EQ(std::ranges::distance(fs::directory_iterator(Path("kept"))), 1);
  }
};

TEST_F(InterruptedWriteTest, AFullDiskLeavesTheOldFile) {
  const std::string full_disk = absl::StrCat(kSmallFiles, "trap '' XFSZ;");
  ExpectFailure(kCompile, {"old.heddle: cannot write"}, full_disk);
  ExpectFailure("run heavy.hir --output-dir kept", {"output_0.npy: cannot write"}, full_disk);
  ExpectOnlyTheOldFile();
}

TEST_F(InterruptedWriteTest, AKillLeavesTheOldFile) {
  EXPECT_EQ(Heddle(kCompile, kSmallFiles).status, 128 + SIGXFSZ);
  ExpectOnlyTheOldFile();
  Succeed(kCompile);
  EXPECT_THAT(Succeed("run kept/old.heddle"), HasSubstr("u8[3000000] min 1, max 3"));
}

TEST_F(LimitsTest, ResultsThatCannotBePrintedAreAnError) {
  Write("to_full", "exec \"$@\" >/dev/full");
  ExpectFailure("opt squares.hir", {"cannot write to standard output"}, "sh to_full");
}

}  // namespace
}  // namespace heddle
