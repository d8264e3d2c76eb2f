// Runs small models through the command line, for what the official suites leave out.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/defs/parser.h"
#include "onnx/onnx-data.pb.h"

namespace heddle::frontend::onnx_import {
namespace {

namespace fs = std::filesystem;

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

// Names, and tensors in ONNX's syntax. A sequence has a semicolon after each of its tensors.
using Inputs = std::vector<std::pair<std::string, std::string>>;

template <typename Proto>
Proto Parse(const std::string& text) {
  Proto proto;
  const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return proto;
}

std::string Serialize(const std::string& value) {
  if (!value.ends_with(';')) return Parse<onnx::TensorProto>(value).SerializeAsString();
  onnx::SequenceProto sequence;
  sequence.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const std::string_view tensor : absl::StrSplit(value, ';', absl::SkipEmpty())) {
    *sequence.add_tensor_values() = Parse<onnx::TensorProto>(std::string(tensor));
  }
  return sequence.SerializeAsString();
}

class ModelsTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
  }

  // `text` is in ONNX's own syntax, without the header.
  void SetModel(const std::string& text, int opset = 21) {
    std::ofstream(folder_ / "model.onnx")
        << Parse<onnx::ModelProto>(
               absl::StrCat(R"(<ir_version: 10, opset_import: ["": )", opset,
                            R"(, "ai.onnx.ml": 4, "com.microsoft": 1, "local": 1]>)", text))
               .SerializeAsString();
  }

  // All that the command prints.
  std::string Heddle(const std::string& arguments) {
    const std::string command =
        absl::StrCat("cd '", folder_.string(), "' && '", fs::absolute("heddle").string(), "' ",
                     arguments, " >log 2>&1");
    EXPECT_NE(std::system(command.c_str()), -1);
    return (std::ostringstream() << std::ifstream(folder_ / "log").rdbuf()).str();
  }

  std::string Run(const Inputs& inputs, std::string options = "") {
    for (const auto& [name, value] : inputs) {
      std::ofstream(folder_ / (name + ".pb")) << Serialize(value);
      absl::StrAppend(&options, " --input ", name, "=", name, ".pb");
    }
    return Heddle("run model.onnx " + options);
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "models_test";
};

TEST_F(ModelsTest, SequenceIsEditedAtPositionsFromData) {
  SetModel(R"(
    g (seq(int32[n]) s, int32[m] x, int64 i) => (seq(int32) edited, int32 at, int64 length) {
      longer = SequenceInsert(s, x, i)
      edited = SequenceErase(longer, i)
      at = SequenceAt(longer, i)
      length = SequenceLength(longer)
    })");
  const auto run = [&](const std::string& position) {
    return Run({{"s", "int32[2] {1, 2}; int32[0] {}; int32[1] {3};"},
                {"x", "int32[3] {7, 8, 9}"},
                {"i", "int64 {" + position + "}"}});
  };
  EXPECT_EQ(run("-1"),
            "edited: a sequence of 3\n  i32[2] {1, 2}\n  i32[0] {}\n  i32[3] {7, 8, 9}\n"
            "at: i32[1] {3}\nlength: i64[] {4}\n");
  EXPECT_THAT(run("4"), HasSubstr("the position is out of range"));
}

TEST_F(ModelsTest, SequenceInputMustFitItsDeclaration) {
  SetModel("g (seq(float[2]) s) => (float y) { y = ConcatFromSequence<axis = 0>(s) }");
  EXPECT_EQ(Run({{"s", "float[2] {1, 2}; float[2] {3, 4};"}}), "y: f32[4] {1, 2, 3, 4}\n");
  EXPECT_THAT(Run({{"s", "float[1] {1}; float[3] {2, 3, 4};"}}), HasSubstr("must be 2"));
  EXPECT_THAT(Run({{"s", "float[2, 1] {1, 2};"}}), HasSubstr("of rank 1, but holds f32[2,1]"));
  EXPECT_THAT(Run({{"s", "float[2] {1, 2}"}}), HasSubstr("not an ONNX sequence"));
}

TEST_F(ModelsTest, UnevenPiecesAreSplitAndJoinedAgain) {
  SetModel(R"(
    g (int32[2, n] x, int64[k] sizes, int64 step) => (int32 a, int32 b, int32 last)
        <int64 back = {-1}> {
      by_sizes = SplitToSequence<axis = 1>(x, sizes)
      by_step = SplitToSequence<axis = 1>(x, step)
      a = ConcatFromSequence<axis = 1>(by_sizes)
      b = ConcatFromSequence<axis = -1>(by_step)
      last = SequenceAt(by_step, back)
    })");
  EXPECT_EQ(Run({{"x", "int32[2, 3] {1, 2, 3, 4, 5, 6}"},
                 {"sizes", "int64[3] {1, 0, 2}"},
                 {"step", "int64 {2}"}}),
            "a: i32[2,3] {1, 2, 3, 4, 5, 6}\nb: i32[2,3] {1, 2, 3, 4, 5, 6}\n"
            "last: i32[2,1] {3, 6}\n");
}

TEST_F(ModelsTest, LoopReadsTheSequenceThatItGrows) {
  SetModel(R"(
    g (int64 n, float[2] x) => (float y) <int64 zero = {0}, int64 back = {-1}> {
      empty = SequenceEmpty()
      all = Loop(n, "", empty) <body = b (int64 i, bool go, seq(float) s) => (bool go, seq(float) t) {
        first = Equal(i, zero)
        last = If(first) <then_branch = p () => (float u) { u = Identity(x) },
                          else_branch = q () => (float v) { v = SequenceAt(s, back) }>
        t = local.push_twice(s, last)
      }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(all)
    }
    <domain: "local", opset_import: ["": 21]>
    push_twice (s, x) => (t) { twice = Add(x, x) t = SequenceInsert(s, twice) })");
  EXPECT_EQ(Run({{"n", "int64 {3}"}, {"x", "float[2] {1, 5}"}}),
            "y: f32[2,3] {2, 4, 8, 10, 20, 40}\n");
  EXPECT_THAT(Run({{"n", "int64 {0}"}, {"x", "float[2] {1, 5}"}}), HasSubstr("sequence is empty"));
}

TEST_F(ModelsTest, ScanOutputMayHaveASizeFromDataButOnlyOne) {
  SetModel(R"(
    g (int64 n, int64[m] ends) => (int64 y) <int64 zero = {0}, int64 one = {1}> {
      y = Loop(n, "") <body = b (int64 i, bool go) => (bool go, int64 row) {
        end = Gather(ends, i)
        row = Range(zero, end, one)
      }>
    })");
  const auto run = [&](const std::string& count) {
    return Run({{"n", "int64 {" + count + "}"}, {"ends", "int64[3] {2, 2, 1}"}});
  };
  EXPECT_EQ(run("0"), "y: i64[0,0] {}\n");
  EXPECT_EQ(run("2"), "y: i64[2,2] {0, 1, 0, 1}\n");
  EXPECT_THAT(run("3"), HasSubstr("differ in dimension 0"));
}

TEST_F(ModelsTest, BodyMayEndALoopThatHasNoCondition) {
  SetModel(R"(
    g (int64 n, float x) => (float y) <float limit = {5}> {
      y = Loop(n, "", x) <body = b (int64 i, bool go, float v) => (bool more, float w) {
        w = Add(v, v)
        more = Less(w, limit)
      }>
    })");
  EXPECT_EQ(Run({{"n", "int64 {10}"}, {"x", "float {1}"}}), "y: f32[] {8}\n");
}

TEST_F(ModelsTest, OptionalIsAbsentUnlessGiven) {
  SetModel(R"(
    g (float[n] x, optional(float[n]) bias) => (float y, optional(float) same) {
      has = OptionalHasElement(bias)
      y = If(has) <then_branch = p () => (float u) { b = OptionalGetElement(bias) u = Add(x, b) },
                   else_branch = q () => (float v) { v = Identity(x) }>
      same = Identity(bias)
    })");
  EXPECT_EQ(Run({{"x", "float[2] {1, 2}"}}), "y: f32[2] {1, 2}\nsame: absent\n");
  EXPECT_EQ(Run({{"x", "float[2] {1, 2}"}, {"bias", "float[2] {10, 20}"}}),
            "y: f32[2] {11, 22}\nsame: f32[2] {10, 20}\n");
}

TEST_F(ModelsTest, SavedValuesAreReadBack) {
  SetModel(R"(
    g (seq(string[]) s, optional(float[1]) o, string[1] t) => (seq(string) s, optional(float) o, string t) {})");
  const std::string printed =
      "s: a sequence of 2\n  string[] {\"a\"}\n  string[2] {\"\", \"é\"}\n"
      "o: absent\nt: string[1] {\"b\"}\n";
  EXPECT_EQ(Run({{"s", R"(string {"a"}; string[2] {"", "é"};)"}, {"t", R"(string[1] {"b"})"}},
                "--output-dir out"),
            printed);
  EXPECT_EQ(Run({},
                "--input s=out/output_0.pb --input o=out/output_1.pb "
                "--input t=out/output_2.npy"),
            printed);
}

TEST_F(ModelsTest, BranchesMayDifferInRank) {
  SetModel(R"(
    g (float[n] x) => (float y) <int64[1] one = {1}, int64[1] axis = {0}> {
      shape = Shape(x)
      single = Equal(shape, one)
      y = If(single) <then_branch = p () => (float u) { u = Squeeze(x, axis) },
                      else_branch = q () => (float v) { v = Identity(x) }>
    })");
  EXPECT_EQ(Run({{"x", "float[1] {7}"}}), "y: f32[] {7}\n");
  EXPECT_EQ(Run({{"x", "float[2] {7, 8}"}}), "y: f32[2] {7, 8}\n");
  EXPECT_EQ(Run({{"x", "float[2] {7, 8}"}}, "--dim n=2"), "y: f32[2] {7, 8}\n");
}

TEST_F(ModelsTest, BatchedScanStopsAtEachLength) {
  SetModel(R"(
    g (int64[2] lengths, float[2, 1] start, float[2, 3, 1] x) => (float sum, float sums) {
      sum, sums = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
        body = b (float[1] s, float[1] e) => (float t, float u) { t = Add(s, e) u = Identity(t) }>
    })",
           8);
  EXPECT_EQ(Run({{"lengths", "int64[2] {3, 2}"},
                 {"start", "float[2, 1] {0, 100}"},
                 {"x", "float[2, 3, 1] {1, 2, 3, 4, 5, 6}"}}),
            "sum: f32[2,1] {6, 109}\nsums: f32[2,3,1] {3, 5, 6, 105, 109, 0}\n");
}

TEST_F(ModelsTest, RecurrentActivationsTakeTheirParametersInOrder) {
  SetModel(R"(
    g (float[1, 1, 1] x) => (float h) <float[2, 1, 1] w = {1, 1}> {
      "", h = RNN<hidden_size = 1, direction = "bidirectional", activation_alpha = [0.5, 3.0],
                  activation_beta = [1.0], activations = ["LeakyRelu", "Affine"]>(x, w, w)
    })");
  EXPECT_EQ(Run({{"x", "float[1, 1, 1] {-4}"}}), "h: f32[2,1,1] {-2, -11}\n");
}

TEST_F(ModelsTest, StringsAreCastToAndFromNumbers) {
  SetModel(R"(
    g (string[n] s, string[2] whole) => (float f, string back, uint64 u, string again) {
      f = Cast<to = 1>(s)
      back = Cast<to = 8>(f)
      u = Cast<to = 13>(whole)
      again = Cast<to = 8>(u)
    })");
  const auto run = [&](const std::string& strings) {
    return Run({{"s", strings}, {"whole", R"(string[2] {"18446744073709551615", "100.5"})"}});
  };
  EXPECT_EQ(run(R"(string[4] {"0.1", "1E3", "-inf", "NaN"})"),
            "f: f32[4] {0.1, 1000, -inf, nan}\n"
            "back: string[4] {\"0.1\", \"1000\", \"-INF\", \"NaN\"}\n"
            "u: u64[2] {18446744073709551615, 100}\n"
            "again: string[2] {\"18446744073709551615\", \"100\"}\n");
  EXPECT_THAT(run(R"(string[1] {"ten"})"), HasSubstr(R"("ten" is not a number)"));
}

TEST_F(ModelsTest, CaseChangesBeyondAscii) {
  SetModel(R"(
    g (string[n] x) => (string y) {
      y = StringNormalizer<case_change_action = "UPPER", stopwords = ["été"]>(x)
    })");
  EXPECT_EQ(Run({{"x", R"(string[3] {"ÉTÉ", "année", "да"})"}}),
            "y: string[2] {\"ANNÉE\", \"ДА\"}\n");
}

TEST_F(ModelsTest, LabelsAreFoundByValueAndTheLastKeyCounts) {
  SetModel(R"(
    g (float[n] x) => (string y) {
      y = ai.onnx.ml.LabelEncoder<keys_floats = [3.0, 0.0, -1.0, nan, 3.0, 9.0],
                                  values_strings = ["old", "zero", "less", "nan", "new", "most"]>(x)
    })");
  EXPECT_EQ(Run({{"x", "float[6] {-0.0, nan, 3, 9, -1, 4}"}}),
            R"(y: string[6] {"zero", "nan", "new", "most", "less", "_Unused"})"
            "\n");
}

TEST_F(ModelsTest, WeightsBelongToGramsAndNotToColumns) {
  SetModel(R"(
    g (string[n] x) => (float y) {
      y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2,
                          max_skip_count = 1, pool_strings = ["a", "b", "a", "b"],
                          ngram_counts = [0, 2], ngram_indexes = [2, 0, 1],
                          weights = [1.0, 10.0, 100.0]>(x)
    })");
  EXPECT_EQ(Run({{"x", R"(string[5] {"a", "a", "b", "c", "a"})"}}), "y: f32[3] {10, 200, 3}\n");
}

TEST_F(ModelsTest, OddNamesStaleShapesAndEmptyTensorsDoNoHarm) {
  SetModel(R"(
    g (float["a + b", ?] "in/put:0") => (float[7] "*/ out") <float[9, 9, 9] "1"> {
      ["%s */"] "1" = Relu("in/put:0")
      ["%s */"] "*/ out" = Transpose("1")
    })");
  std::ofstream(folder_ / "x.pb") << Serialize("float[2, 0] {}");
  EXPECT_EQ(Run({}, "--input in/put:0=x.pb"), "*/ out: f32[0,2] {}\n");
}

TEST_F(ModelsTest, QuantisedWeightStaysPacked) {
  // Each entry is a byte, and so a row of two elements: 1 and -2.
  const std::string rows = absl::StrJoin(std::vector(1024, 0xe1), ",");
  SetModel(absl::StrCat("g (float x) => (float y) <int4[1024, 2] w = {", rows, R"(},
        float[2, 2] scales = {1, 1, 2, 4}, int64[1] length = {1024}> {
      wide = DequantizeLinear<axis = 0, block_size = 512>(w, scales)
      row = Expand(x, length)
      y = MatMul(row, wide)
    })"));
  EXPECT_EQ(Run({{"x", "float {1}"}}), "y: f32[2] {1536, -5120}\n");
  const std::string simplified = Heddle("opt model.onnx --pass simplify");
  EXPECT_THAT(simplified, HasSubstr("value = i4[1024,2]"));
  EXPECT_THAT(simplified, Not(HasSubstr("value = f32[1024,2]")));
}

TEST_F(ModelsTest, ScatterOutOfRangeNamesTheNode) {
  SetModel(R"(
    g (int32[2, 2] x, int64[1, 2] i, int32[1] u) => (int32 y) { [put] y = ScatterND(x, i, u) })");
  const auto run = [&](const std::string& index) {
    return Run({{"x", "int32[2, 2] {1, 2, 3, 4}"},
                {"i", "int64[1, 2] {" + index + "}"},
                {"u", "int32[1] {9}"}});
  };
  EXPECT_EQ(run("-1, 0"), "y: i32[2,2] {1, 2, 9, 4}\n");
  EXPECT_THAT(run("0, 2"), testing::AllOf(HasSubstr("put"), HasSubstr("out of range")));
}

TEST_F(ModelsTest, UniqueSortsStringsByTheirText) {
  SetModel("g (string[n] x) => (string y) { y = Unique(x) }");
  EXPECT_THAT(Run({{"x", R"(string[5] {"pear", "fig", "", "pear", "apple"})"}}),
              HasSubstr(R"({"", "apple", "fig", "pear"})"));
}

TEST_F(ModelsTest, UnimplementedPartOfFusedOpIsRefusedByName) {
  SetModel(R"(
    g (float[1, 2, 4] x, float[4, 12] w) => (float y) {
      y = com.microsoft.Attention<num_heads = 2, do_rotary = 1>(x, w)
    })");
  EXPECT_THAT(Run({}), HasSubstr(R"(the attribute "do_rotary" is not supported)"));
}

TEST_F(ModelsTest, InitializerIsReplacedIfGivenAndConvertedIfNeedBe) {
  SetModel("g (float[2] x, float[2] w = {2, 3}) => (float y) { y = Mul(x, w) }");
  EXPECT_EQ(Run({{"x", "float[2] {1, 10}"}}), "y: f32[2] {2, 30}\n");
  EXPECT_THAT(Run({{"x", "float[2] {1, 10}"}, {"w", "double[2] {4, 5}"}}),
              testing::AllOf(HasSubstr("heddle: note: "), EndsWith("y: f32[2] {4, 50}\n")));
}

TEST_F(ModelsTest, HeadIsOnesUnlessGiven) {
  SetModel("g (float[n] x) => (float y) <float w = {3}> { y = Mul(x, w) }");
  const Inputs::value_type x = {"x", "float[2] {1, 10}"};
  EXPECT_THAT(Run({x}, "--wrt w"), EndsWith("w_grad: f32[] {11}\n"));
  EXPECT_THAT(Run({x, {"y_grad", "float[2] {2, 3}"}}, "--wrt w"), EndsWith("w_grad: f32[] {32}\n"));
}

TEST_F(ModelsTest, HeadWhoseSizeDependsOnDataMustBeGiven) {
  SetModel("g (float[n] x, bool[n] keep) => (float y) { y = Compress(x, keep) }");
  Inputs inputs = {{"x", "float[3] {1, 2, 3}"}, {"keep", "bool[3] {1, 0, 1}"}};
  EXPECT_THAT(Run(inputs, "--wrt x"), HasSubstr("Give it with --input y_grad=FILE"));
  inputs.emplace_back("y_grad", "float[2] {5, 7}");
  EXPECT_THAT(Run(inputs, "--wrt x"), EndsWith("x_grad: f32[3] {5, 0, 7}\n"));
  inputs.back() = {"y_grad", "float[1] {5}"};
  EXPECT_THAT(Run(inputs, "--wrt x"), HasSubstr("a gradient's head must have its output's shape"));
}

}  // namespace
}  // namespace heddle::frontend::onnx_import
