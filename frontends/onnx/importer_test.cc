// Tests what the official suites do not: errors, files, and the shapes and ops that come out.

#include "frontends/onnx/importer.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/limits.h"
#include "frontends/onnx/converter.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/analysis/verifier.h"
#include "ir/op.h"
#include "onnx/defs/parser.h"

namespace heddle::frontend::onnx_import {
namespace {

absl::StatusOr<ir::Module> ImportFile(const std::filesystem::path& path,
                                      const ImportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  return ImportModel(path, file.view(), options);
}

namespace fs = std::filesystem;

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using FixedDims = std::map<std::string, int64_t>;

// `text` is in ONNX's own syntax, without the header.
onnx::ModelProto Parse(const std::string& text, int opset = 21) {
  const std::string whole =
      absl::StrCat("<ir_version: 10, opset_import: [\"\": ", opset, ", \"local\": 1]>", text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

class ImporterTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(root_);
    fs::create_directories(path_.parent_path());
  }

  static void Write(const fs::path& path, std::string_view bytes) { std::ofstream(path) << bytes; }

  ir::Function Import(const onnx::ModelProto& model, const ImportOptions& options = {}) const {
    Write(path_, model.SerializeAsString());
    absl::StatusOr<ir::Module> module = ImportFile(path_, options);
    EXPECT_EQ(module.status(), absl::OkStatus());
    if (!module.ok()) return {};
    EXPECT_EQ(ir::Verify(*module), absl::OkStatus());
    return std::move(module->functions[0]);
  }

  // The types of the outputs.
  std::string Types(const std::string& text, const FixedDims& dims = {}) const {
    const ir::Function function = Import(Parse(text), {dims});
    std::vector<std::string> types;
    for (const ir::Value* result : function.body.results) types.push_back(ToString(result->type));
    return absl::StrJoin(types, " ");
  }

  // The error after the file's name, with which it must start.
  std::string FileError(const FixedDims& dims = {}) const {
    const std::string message(ImportFile(path_, {dims}).status().message());
    const std::string prefix = path_.string() + ": ";
    EXPECT_THAT(message, StartsWith(prefix));
    return message.substr(std::min(prefix.size(), message.size()));
  }

  std::string Error(const onnx::ModelProto& model, const FixedDims& dims = {}) const {
    Write(path_, model.SerializeAsString());
    return FileError(dims);
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "importer_test";
  const fs::path path_ = root_ / "folder/model.onnx";
};

constexpr char kRelu[] = "g (float[n, 3] x) => (float y) { y = Relu(x) }";

TEST_F(ImporterTest, BadFilesAreNamed) {
  EXPECT_THAT(FileError(), HasSubstr("No such file"));
  Write(path_, "");
  EXPECT_THAT(FileError(), HasSubstr("empty"));
  Write(path_, "<html>Not found</html>");
  EXPECT_THAT(FileError(), HasSubstr("not an ONNX model"));
  Write(path_, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(FileError(), HasSubstr("Git LFS pointer"));
}

TEST_F(ImporterTest, EveryTruncationIsRefused) {
  onnx::ModelProto model = Parse(kRelu);
  model.mutable_opset_import()->RemoveLast();
  const std::string bytes = model.SerializeAsString();
  for (size_t length = 1; length < bytes.size(); ++length) {
    Write(path_, bytes.substr(0, length));
    EXPECT_THAT(FileError(), HasSubstr("truncated")) << length;
  }
}

TEST_F(ImporterTest, NewerOpsetIsRefused) {
  EXPECT_THAT(Error(Parse(kRelu, 99)), HasSubstr("it uses opset 99"));
}

TEST_F(ImporterTest, AllUnsupportedOpsAreListed) {
  const std::string text = R"(
    g (bool c, float[2, 2] x) => (float y) {
      [first] a = local.Riddle(x)
      b = local.Riddle(x)
      [call] d = local.f(x)
      [early] e = Gelu(x)
      y = If(c) <then_branch = t () => (float u) { [inner] u = local.Mystery(x) },
                 else_branch = e () => (float v) { v = Identity(x) }>
    }
    <domain: "local", opset_import: ["": 19]>
    f (p) => (q) { [noise] q = Noise(p) })";
  EXPECT_EQ(Error(Parse(text, 19)), R"(the model has 4 unsupported ops:
  Gelu (not part of opset 19): node "early"
  Noise: node "noise"
  local.Mystery: node "inner"
  local.Riddle: nodes "first", "Riddle_b"
Export it with the ops that docs/onnx.md lists.)");
}

TEST_F(ImporterTest, ErrorNamesTheNodeTheCauseAndTheRemedy) {
  const std::string text =
      R"(g (float[128, 64] q, float[256, 64] k) => (float y) { [scores] y = MatMul(q, k) })";
  EXPECT_EQ(Error(Parse(text)),
            R"(node "scores" (MatMul): the inner dimensions differ. "q" is f32[128,64] and needs )"
            R"(64 rows on the right, but "k" is f32[256,64]. It may need transposing before this )"
            R"(node)");
}

TEST_F(ImporterTest, MalformedNodesAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = Add(x)", "needs at least 2 inputs"},
      {"y, z = Relu(x)", "takes at most 1 outputs"},
      {"y = Add(x, nowhere)", R"(its input "nowhere" is not)"},
      {"y = Add(x, i)", "must have one element type"},
      {"y = Sqrt(i)", "must be one of f16, bf16, f32, f64"},
      {"y = Relu<slope = 1.0>(x)", R"(no attribute "slope")"},
      {"y = Softmax<axis = 1.0>(x)", "must be an integer, but is a float"},
      {"y = Concat(x, x)", R"(the required attribute "axis")"},
      {"y = Softmax<axis = 4>(x)", "the axis 4 is out of range for rank 4"},
      {R"(y = Gelu<approximate = "fast">(x))", "must be one of none, tanh"},
      {"y = Cast<to = 14>(x)", "complex64 is not supported"},
      {"s = SequenceConstruct(x) y = Relu(s)", R"("s" is a sequence, which in opset 21)"},
      {"s = SequenceConstruct(x) y = SequenceInsert(s, i)", "cannot join a sequence of f32"},
      {"s = SequenceEmpty() y = SequenceErase(s)", "the position is out of range"},
      {"y = MaxPool<kernel_shape = [2]>(x)", "needs 2 entries"},
      {"y = MaxPool<kernel_shape = [2, 2], strides = [0, 1]>(x)", "the entry 0"},
      {"s = Constant<value_ints = [-1, -1]>() y = Reshape(x, s)", "may have one -1"},
      {"s = Constant<value_ints = [5, -1]>() y = Reshape(x, s)", "cannot be reshaped"},
      {"s = Constant<value_ints = [1]>() y = Squeeze(x, s)", "must be 1"},
      {"s = Constant<value_ints = [0, -4]>() y = ReduceSum(x, s)", "must be distinct"},
      {"s = Constant<value_ints = [0]>() y = Slice(x, s, s, s, s)", "must not be zero"},
      {R"(y = Einsum<equation = "ij->i">(x))", "does not fit the term"},
      {"y = LRN<size = 9223372036854775807>(x)", "must be from 1 to 2147483647"},
      {"y = MeanVarianceNormalization<axes = [0, 0]>(x)", "must be distinct"},
      {R"(t = Constant<value = string[1, 1, 1] {"a"}>() s = Constant<value_ints = [1]>()
          y = Col2Im(t, s, s))",
       "only numbers can be summed"},
      {"y = Relu(x) y = Neg(x)", R"(two values are named "y")"},
      {"z = Relu(x)", R"(nothing computes the output "y")"},
  };
  for (const auto& [nodes, message] : cases) {
    const std::string text =
        absl::StrCat("g (float[1, 2, 4, 4] x, int64[4] i) => (float y) {", nodes, "}");
    EXPECT_THAT(Error(Parse(text)), HasSubstr(message)) << nodes;
  }
}

TEST_F(ImporterTest, RecursiveFunctionIsRefused) {
  const std::string text = R"(
    g (float[2] x) => (float y) { y = local.f(x) }
    <domain: "local", opset_import: ["local": 1]>
    f (p) => (q) { q = local.f(p) })";
  EXPECT_EQ(Error(Parse(text)),
            R"(node "f_y" (local.f): graphs and function calls nest more than 100 deep. )"
            R"(A function may not call itself)");
}

// The functions f0 to f39 have `body`, in which NEXT is the one after. The last does nothing.
std::string ChainOfFunctions(const std::string& call, const std::string& body) {
  constexpr char kHeader[] = R"(<domain: "local", opset_import: ["": 21, "local": 1]> f)";
  std::string text = "g (bool x) => (bool y) { [top] y = " + call + "(x) }";
  for (int i = 0; i < 40; ++i) {
    absl::StrAppend(&text, kHeader, i, " <a> (p) => (q) {",
                    absl::StrReplaceAll(body, {{"NEXT", absl::StrCat("local.f", i + 1)}}), "}");
  }
  return absl::StrCat(text, kHeader, "40 <a> (p) => (q) { q = Identity(p) }");
}

TEST_F(ImporterTest, FunctionsThatGrowExponentiallyAreRefused) {
  EXPECT_THAT(Error(Parse(ChainOfFunctions("local.f0", "t = NEXT(p) q = NEXT(t)"))),
              ContainsRegex(R"(node "top" .*needs more than .* inlined)"));

  // Here there are few calls, but each doubles the graph that it passes on.
  onnx::ModelProto model =
      Parse(ChainOfFunctions("local.f0<a = b () => (bool r) { r = Identity(x) }>",
                             "q = NEXT<a = b () => (bool r) { r = If<then_branch: graph = @a, "
                             "else_branch: graph = @a>(p) }>(p)"));
  model.mutable_graph()->mutable_node(0)->mutable_attribute(0)->set_doc_string(
      std::string(1 << 20, ' '));
  EXPECT_THAT(Error(model), ContainsRegex(R"(node "top" .*bytes for its inlined functions)"));
}

TEST_F(ImporterTest, CycleIsRefused) {
  EXPECT_EQ(Error(Parse("g (float[2] x) => (float y) { [a] t = Add(x, y) [b] y = Neg(t) }")),
            R"(node "b" (Neg): its input "t" comes from node "a", which waits for this one. )"
            "The graph has a cycle");
}

// `nodes`, with INNER replaced by themselves `depth` times over and at last by `innermost`.
std::string Nest(const std::string& nodes, int depth, std::string innermost) {
  for (int i = 0; i < depth; ++i) innermost = absl::StrReplaceAll(nodes, {{"INNER", innermost}});
  return innermost;
}

TEST_F(ImporterTest, GraphsNestOnlySoDeep) {
  const auto model = [](int depth) {
    constexpr char kIf[] = R"(y = If(c) <then_branch = t () => (float[2] y) { INNER },
                                         else_branch = e () => (float[2] x) {}>)";
    return Parse("g (bool c, float[2] x) => (float y) {" + Nest(kIf, depth, "y = Neg(x)") + "}");
  };
  EXPECT_EQ(Import(model(30)).outputs.size(), 1);
  for (const int depth : {31, 60}) {
    EXPECT_EQ(Error(model(depth)), "its branches and loops nest more than 30 deep");
  }
}

TEST_F(ImporterTest, BodiesThatTakeExponentialTimeToConvertAreRefused) {
  constexpr char kMap[] = "y = SequenceMap(s) <body = b (float[2] t) => (float[2] t) { INNER }>";
  const std::string text = "g (float[2] x) => (float y) { s = SequenceConstruct(x, x, x, x)";
  EXPECT_THAT(Error(Parse(text + Nest(kMap, 25, "") + "}")),
              HasSubstr("steps to work out its nested loops and branches"));
}

// `count` ones, as a list.
std::string Ones(int count) { return absl::StrJoin(std::vector(count, 1), ","); }

TEST_F(ImporterTest, RankOverTheLimitIsRefused) {
  const auto error = [&](const std::string& input, const std::string& rest) {
    return Error(Parse(absl::StrCat("g (float[", input, "] x, int64 i) => (float y) ", rest)));
  };
  const std::string most = Ones(kMaxRank);
  const std::string more = Ones(kMaxRank + 1);
  const auto names = [](const char* place) { return AllOf(StartsWith(place), HasSubstr("64")); };
  EXPECT_THAT(error(more, "{ y = Neg(x) }"), names(R"(input "x")"));
  EXPECT_THAT(error("1", "<float[" + more + "] y = {1}> {}"), names(R"(initializer "y")"));
  EXPECT_THAT(error("1", "{ [n] y = RandomNormal<shape = [" + more + "]>() }"),
              names(R"(node "n")"));
  EXPECT_THAT(error(most, "{ [n] y = Unsqueeze(x, i) }"), names(R"(node "n")"));
  EXPECT_THAT(error(most, "{ t = Cast<to = 7>(x) [n] y = Gather(x, t) }"), names(R"(node "n")"));
}

TEST_F(ImporterTest, DimensionsWhoseProductOverflowsAreRefused) {
  const auto error = [&](const std::string& text, const FixedDims& dims = {}) {
    return Error(Parse(absl::StrReplaceAll(text, {{"BIG", "4294967296"}})), dims);
  };
  const auto names = [](const char* place) {
    return AllOf(StartsWith(place), HasSubstr("elements"));
  };
  EXPECT_THAT(error("g (float[BIG, BIG] x) => (float x) {}"), names(R"(input "x")"));
  EXPECT_THAT(error("g (float[n, n] x) => (float x) {}", {{"n", int64_t{1} << 32}}),
              names(R"(input "x")"));
  EXPECT_THAT(error("g () => (float w) <float[BIG, BIG, 0] w = {}> {}"),
              names(R"(initializer "w")"));
  EXPECT_THAT(error("g (float[BIG, 1] a, float[BIG] b) => (float y) { [n] y = Add(a, b) }"),
              names(R"(node "n")"));
  EXPECT_THAT(error("g () => (float y) <int64[2] s = {BIG, BIG}> { [n] y = ConstantOfShape(s) }"),
              names(R"(node "n")"));
  // This converter asks for the shape of a term that could not be built.
  EXPECT_THAT(
      error(R"(g (float[1, BIG, 1] x) => (float y) <int64 one = {1}, int64 length = {2147483648}> {
                         [n] y = STFT(x, one, "", length)
                       })"),
      names(R"(node "n")"));
}

TEST_F(ImporterTest, HugeConstantIsNotEvaluated) {
  EXPECT_EQ(Types(R"(
    g () => (float y, int64 z) <int64[2] s = {524288, 524288}> {
      ones = ConstantOfShape<value = float[1] {1}>(s)
      y = Add(ones, ones)
      z = Size(y)
    })"),
            "f32[524288,524288] i64[]");
  EXPECT_THAT(Error(Parse(R"(
    g (float[2] x) => (float y) <int64[1] s = {137438953472}> {
      ones = ConstantOfShape<value = int64[1] {1}>(s)
      [n] y = Reshape(x, ones)
    })")),
              StartsWith(R"(node "n" (Reshape): "ones" has 137438953472 entries)"));
}

TEST_F(ImporterTest, HugeTableIsNotBuilt) {
  onnx::ModelProto model = Parse(R"(
    g (float[1, 1] x) => (float y) {
      [n] y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 2000000000, nodes_treeids = [0],
        nodes_nodeids = [0], nodes_modes = ["LEAF"], nodes_featureids = [0], nodes_values = [0.0],
        nodes_truenodeids = [0], nodes_falsenodeids = [0]>(x)
    })");
  model.mutable_opset_import(1)->set_domain("ai.onnx.ml");
  EXPECT_THAT(Error(model), ContainsRegex(R"(node "n" .*more than 1073741824 bytes of tables)"));
}

TEST_F(ImporterTest, InputMayNotHaveTheNameOfAnothersPort) {
  onnx::ModelProto model = Parse("g (seq(float[2]) s, float[2] x) => (float s) {}");
  model.mutable_graph()->mutable_input(1)->set_name("s.shapes");
  EXPECT_THAT(Error(model), HasSubstr(R"(two inputs are named "s.shapes")"));
}

TEST_F(ImporterTest, DimensionsAreSymbolsUnlessFixed) {
  const std::string text = "g (float[n, ?, 3] x) => (float y) { y = Relu(x) }";
  EXPECT_EQ(Types(text), "f32[n,x_dim1,3]");
  EXPECT_EQ(Types(text, {{"n", 2}, {"x_dim1", 5}}), "f32[2,5,3]");
  EXPECT_EQ(Error(Parse(text), {{"batch", 2}}),
            R"(no input has a dimension named "batch". The names are n, x_dim1)");
}

TEST_F(ImporterTest, ShapeArithmeticBecomesDimensions) {
  EXPECT_EQ(Types(R"(
    g (float[b, s, 384] x) => (float heads, float back)
        <int64[2] tail = {-1, 32}, int64[3] copy = {0, 0, -1}> {
      head = Shape<end = 2>(x)
      shape = Concat<axis = 0>(head, tail)
      heads = Reshape(x, shape)
      back = Reshape(heads, copy)
    })"),
            "f32[b,s,12,32] f32[b,s,384]");
}

TEST_F(ImporterTest, AFormulaForAWindowsResultIsThatDimension) {
  EXPECT_EQ(Types(R"(
    g (float[b, 8, n] x) => (float y, float heads, int64 places)
        <int64[1] ten = {10}, int64[1] five = {5}, int64[1] one = {1}, int64[2] tail = {-1, 4},
         int64 first = {0}, int64 step = {1}> {
      y = MaxPool<kernel_shape = [10], strides = [5]>(x)
      batch = Shape<end = 1>(x)
      samples = Shape<start = 2>(x)
      slack = Sub(samples, ten)
      steps = Div(slack, five)
      length = Add(steps, one)
      shape = Concat<axis = 0>(batch, length, tail)
      heads = Reshape(y, shape)
      limit = Squeeze(length)
      places = Range(first, limit, step)
    })"),
            "f32[b,8,n // 5 - 1] f32[b,n // 5 - 1,2,4] i64[n // 5 - 1]");
}

TEST_F(ImporterTest, SlicingToTheLimitsKeepsADimension) {
  EXPECT_EQ(Types(R"(
    g (float[n] x) => (float forward, float backward)
        <int64[1] zero = {0}, int64[1] last = {-1},
         int64[1] most = {9223372036854775807}, int64[1] least = {-9223372036854775807}> {
      forward = Slice(x, zero, most)
      backward = Slice(x, last, least, zero, last)
    })"),
            "f32[n] f32[n]");
}

// Each dimension is a formula over the one before, and must not be divided by all of those.
TEST_F(ImporterTest, SlicesByRunTimeBoundsMayBeChained) {
  std::string text = "g (float[n] x0, int64[1] a, int64[1] b) => (float x20) {";
  for (int i = 0; i < 20; ++i) absl::StrAppend(&text, " x", i + 1, " = Slice(x", i, ", a, b)");
  EXPECT_EQ(Import(Parse(text + "}")).outputs.size(), 1);
}

TEST_F(ImporterTest, NodesNameTheirSources) {
  const ir::Function function = Import(Parse(R"(
    g (float[2] x) => (float y) {
      [first] a = Neg(x)
      b = Abs(a)
      [layer] y = local.f(b)
    }
    <domain: "local", opset_import: ["": 21]>
    f (p) => (q) { [inner] q = Exp(p) })"));
  std::vector<std::string> nodes;
  for (const ir::Node& node : function.body.nodes) {
    nodes.push_back(absl::StrCat(node.op->name, " ", absl::StrJoin(node.sources, ",")));
  }
  EXPECT_THAT(nodes, ElementsAre("neg first", "abs Abs_b", "exp layer/inner"));
}

TEST_F(ImporterTest, EveryNodeHasADistinctName) {
  Strings names;
  Import(Parse(R"(
    g (bool c, float[2] x) => (float y) {
      [twin] a = Neg(x)
      [twin] b = Identity(a)
      [twin_2] d = Abs(b)
      y = If(c) <then_branch = t () => (float u) { u = Exp(d) },
                 else_branch = e () => (float u) { u = Exp(x) }>
    })"),
         {.source_nodes = &names});
  EXPECT_THAT(
      names, testing::UnorderedElementsAre("twin", "twin_3", "twin_2", "If_y", "Exp_u", "Exp_u_2"));
}

// The names of the ops, in order.
std::string OpsOf(const ir::Function& function) {
  Strings ops;
  ir::Walk(function.body, [&](const ir::Node& node) { ops.emplace_back(node.op->name); });
  return absl::StrJoin(ops, " ");
}

TEST_F(ImporterTest, SequenceOfKnownLengthLeavesNoTrace) {
  const ir::Function function = Import(Parse(R"(
    g (float[2] a, float[n, 3] b) => (float y) <int64 first = {0}> {
      one = SequenceConstruct(a)
      two = SequenceInsert(one, b, first)
      maybe = Optional(two)
      again = OptionalGetElement(maybe)
      y = SequenceAt(again, first)
    })"));
  EXPECT_EQ(OpsOf(function), "constant constant");
  EXPECT_THAT(function.body.results, ElementsAre(function.body.params.at(1).get()));
}

TEST_F(ImporterTest, WhatALoopCollectsIsAppendedAndKeepsItsDimensions) {
  const ir::Function function = Import(Parse(R"(
    g (int64 count, float[n, 8] x) => (float joined, float scanned) {
      empty = SequenceEmpty()
      all, scanned = Loop(count, "", empty) <
        body = b (int64 i, bool go, seq(float) s) => (bool go, seq(float) t, float row) {
          t = SequenceInsert(s, x)
          row = Neg(x)
        }>
      joined = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    })"));
  EXPECT_THAT(OpsOf(function), AllOf(HasSubstr("append"), testing::Not(HasSubstr("concat"))));
  for (const ir::Value* result : function.body.results) {
    EXPECT_THAT(ToString(result->type), testing::EndsWith(",n,8]"));
  }
}

TEST_F(ImporterTest, NodeOfAnotherDomainMayNameAPluginsOp) {
  static const ir::OpDef kOp = {
      .name = "Repeat",
      .arity = {1},
      .attrs = {{"shape", ir::AttrKind::kExprs}, {"gain", ir::AttrKind::kFloat}},
      .define = ops::kBroadcast.define};
  ir::OpRegistry registry;
  ASSERT_EQ(registry.Add(kOp), absl::OkStatus());
  const auto model = [](const std::string& op) {
    return Parse("g (float[2] x) => (float y) { y = " + op + "(x) }");
  };
  const ir::Function function =
      Import(model("local.Repeat<shape = [3, 2], gain = 2>"), {.ops = &registry});
  ASSERT_EQ(OpsOf(function), "Repeat");
  EXPECT_EQ(ToString(function.body.results[0]->type), "f32[3,2]");
  EXPECT_EQ(function.body.nodes.front().attrs.Get<double>("gain"), 2);

  for (const auto& [op, message] : {std::pair{"local.Repeat<shape = 3, gain = 2>", "of the kind"},
                                    {"local.Repeat<shape = [2]>", R"(needs the attribute "gain")"},
                                    {"Repeat", "unsupported op"},
                                    {"local.neg", "unsupported op"}}) {
    Write(path_, model(op).SerializeAsString());
    EXPECT_THAT(ImportFile(path_, {.ops = &registry}).status().message(), HasSubstr(message));
  }
}

TEST_F(ImporterTest, ReplaceableWeightFollowsTheInputs) {
  const ir::Function function =
      Import(Parse("g (float[1] w = {2}, float[1] x) => (float y) { y = Mul(x, w) }"),
             {.replaceable = {"w", "x", "other"}});
  ASSERT_EQ(function.inputs.size(), 2);
  EXPECT_EQ(function.inputs[0].initial, std::nullopt);
  EXPECT_EQ(function.inputs[1].name, "w");
  EXPECT_EQ(function.inputs[1].initial, Tensor::FromFloats(DType::kF32, {1}, Floats{2}));
}

TEST_F(ImporterTest, SparseInitializerBecomesDense) {
  onnx::ModelProto model =
      Parse("g () => (int32 w) <int32[2] w = {7, 9}, int64[2, 2] at = {0, 1, 1, 0}> {}");
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::SparseTensorProto& sparse = *graph.add_sparse_initializer();
  *sparse.mutable_values() = graph.initializer(0);
  *sparse.mutable_indices() = graph.initializer(1);
  sparse.add_dims(2);
  sparse.add_dims(2);
  graph.clear_initializer();
  EXPECT_EQ(*ir::AsConstant(Import(model).body.results.at(0)),
            Tensor::FromInts(DType::kI32, {2, 2}, Ints{0, 7, 9, 0}));
  sparse.mutable_indices()->set_int64_data(1, 2);
  EXPECT_THAT(Error(model), HasSubstr("its index 2 is out of range"));
  sparse.set_dims(0, int64_t{1} << 37);
  EXPECT_THAT(Error(model), ContainsRegex(R"(initializer "w".* to make its sparse tensors dense)"));
}

TEST_F(ImporterTest, InitializerThatIsAnInputIsAConstant) {
  const ir::Function function =
      Import(Parse("g (float[1] x, float[1] w = {2}) => (float y) { y = Mul(x, w) }"));
  EXPECT_THAT(function.inputs, ElementsAre(testing::Field(&ir::Input::name, "x")));
}

TEST_F(ImporterTest, TensorWithTooFewElementsIsRefused) {
  onnx::ModelProto model = Parse("g () => (float w) <float[2] w = {1, 2}> {}");
  model.mutable_graph()->mutable_initializer(0)->set_dims(0, 3);
  EXPECT_EQ(Error(model), R"(initializer "w": its shape has 3 elements, but it holds 2)");
  model.mutable_graph()->mutable_initializer(0)->set_raw_data("abcd");
  EXPECT_EQ(Error(model), R"(initializer "w": its shape needs 12 bytes, but it holds 4)");
}

// A model whose output is two int16s in another file.
onnx::ModelProto WithExternalData(const std::string& location, int64_t offset = 0) {
  return Parse(absl::StrCat(R"(g () => (int16 w) <int16[2] w = ["location": ")", location,
                            R"(", "offset": ")", offset, R"("]> {})"));
}

TEST_F(ImporterTest, ExternalDataIsReadAtAnyOffset) {
  Write(path_.parent_path() / "weights", "\1\2\3\4\5\6");
  const auto read = [&](int offset) {
    const ir::Function function = Import(WithExternalData("weights", offset));
    return *ir::AsConstant(function.body.results.at(0));
  };
  EXPECT_EQ(read(2), Tensor::FromInts(DType::kI16, {2}, Ints{0x0403, 0x0605}));
  EXPECT_EQ(read(1), Tensor::FromInts(DType::kI16, {2}, Ints{0x0302, 0x0504}));
  EXPECT_THAT(Error(WithExternalData("weights", 3)), HasSubstr("past the end"));
  EXPECT_THAT(Error(WithExternalData("absent")), AllOf(HasSubstr("absent"), HasSubstr("beside")));
}

TEST_F(ImporterTest, ExternalDataStaysInTheModelsFolder) {
  const fs::path outside = root_ / "folder_secret";
  Write(outside, "1234");
  fs::create_symlink(outside, path_.parent_path() / "link");
  for (const char* location : {"../folder_secret", outside.c_str(), "link", "absent/../link"}) {
    EXPECT_THAT(Error(WithExternalData(location)), HasSubstr("outside the model's folder"));
  }
}

TEST_F(ImporterTest, ExternalDataMayLieFarIntoAHugeFile) {
  constexpr int64_t kOffset = int64_t{5} << 30;  // All before it is a hole.
  std::ofstream(path_.parent_path() / "weights").seekp(kOffset) << "\1\2\3\4";
  const ir::Function function = Import(WithExternalData("weights", kOffset));
  EXPECT_EQ(*ir::AsConstant(function.body.results.at(0)),
            Tensor::FromInts(DType::kI16, {2}, Ints{0x0201, 0x0403}));
  fs::remove(path_.parent_path() / "weights");
}

TEST_F(ImporterTest, ModelAndDataMayBeLinksIntoOneFolderOfBlobs) {
  fs::create_directory(root_ / "blobs");
  Write(root_ / "blobs/1", "");
  Write(root_ / "blobs/2", "\1\2\3\4");
  Write(root_ / "secret", "1234");
  fs::create_symlink("../blobs/1", path_);
  fs::create_symlink("../blobs/2", path_.parent_path() / "weights");
  fs::create_symlink("../secret", path_.parent_path() / "link");
  EXPECT_EQ(Import(WithExternalData("weights")).body.results.size(), 1);
  EXPECT_THAT(Error(WithExternalData("link")), HasSubstr("outside the model's folder"));
}

// The supported ops, as a paragraph.
std::string ListOfOps() {
  constexpr size_t kColumns = 100;
  Strings lines = {""};
  for (const auto& [op, converter] : AllConverters()) {
    if (lines.back().size() + op.size() + 2 > kColumns) lines.emplace_back();
    absl::StrAppend(&lines.back(), lines.back().empty() ? "" : " ", op, ",");
  }
  lines.back().back() = '\n';
  return absl::StrJoin(lines, "\n");
}

// Under `bazel run`, this brings the page up to date instead.
TEST(DocsTest, ListsExactlyTheSupportedOps) {
  std::string page = (std::ostringstream() << std::ifstream("docs/onnx.md").rdbuf()).str();
  const size_t begin = page.find("\n\n", page.find("## Supported ops")) + 2;
  const size_t length = page.find("\n\n", begin) + 1 - begin;
  if (const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    std::ofstream(fs::path(workspace) / "docs/onnx.md") << page.replace(begin, length, ListOfOps());
  } else {
    EXPECT_EQ(page.substr(begin, length), ListOfOps())
        << "Update it with: ./bazelw run //frontends/onnx:importer_test";
  }
}

}  // namespace
}  // namespace heddle::frontend::onnx_import
