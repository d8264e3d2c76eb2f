// Tests what the official suites do not: errors, files, and the shapes and ops that come out.

#include "plugins/onnx/importer.h"

#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/op.h"
#include "ir/verifier.h"
#include "onnx/defs/parser.h"
#include "plugins/onnx/support.h"

namespace heddle::onnx_import {
namespace {

namespace fs = std::filesystem;

using ::testing::AllOf;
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

  ir::Function Import(const onnx::ModelProto& model, const FixedDims& dims = {}) const {
    Write(path_, model.SerializeAsString());
    absl::StatusOr<ir::Module> module = ImportModel(path_, dims);
    EXPECT_EQ(module.status(), absl::OkStatus());
    if (!module.ok()) return {};
    EXPECT_EQ(ir::Verify(*module), absl::OkStatus());
    return std::move(module->functions[0]);
  }

  // The types of the outputs.
  std::string Types(const std::string& text, const FixedDims& dims = {}) const {
    const ir::Function function = Import(Parse(text), dims);
    std::vector<std::string> types;
    for (const ir::Value* result : function.body.results) types.push_back(ToString(result->type));
    return absl::StrJoin(types, " ");
  }

  // The error after the file's name, with which it must start.
  std::string FileError(const FixedDims& dims = {}) const {
    const std::string message(ImportModel(path_, dims).status().message());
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
      [first] a = Det(x)
      b = Det(x)
      [call] d = local.f(x)
      [early] e = Gelu(x)
      y = If(c) <then_branch = t () => (float u) { [inner] u = local.Mystery(x) },
                 else_branch = e () => (float v) { v = Identity(x) }>
    }
    <domain: "local", opset_import: ["": 19]>
    f (p) => (q) { [noise] q = RandomNormalLike(p) })";
  EXPECT_EQ(Error(Parse(text, 19)), R"(the model has 4 unsupported ops:
  Det: nodes "first", "Det_b"
  Gelu (not part of opset 19): node "early"
  RandomNormalLike: node "noise"
  local.Mystery: node "inner"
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
      {R"(y = Constant<value_string = "a">())", R"("value_string" is not supported)"},
      {"y = Cast<to = 8>(x)", "string is not supported"},
      {"y = MaxPool<kernel_shape = [2]>(x)", "needs 2 entries"},
      {"y = MaxPool<kernel_shape = [2, 2], strides = [0, 1]>(x)", "the entry 0"},
      {"s = Constant<value_ints = [-1, -1]>() y = Reshape(x, s)", "may have one -1"},
      {"s = Constant<value_ints = [5, -1]>() y = Reshape(x, s)", "cannot be reshaped"},
      {"s = Constant<value_ints = [1]>() y = Squeeze(x, s)", "must be 1"},
      {"s = Constant<value_ints = [0, -4]>() y = ReduceSum(x, s)", "must be distinct"},
      {"s = Constant<value_ints = [0]>() y = Slice(x, s, s, s, s)", "must not be zero"},
      {R"(y = Einsum<equation = "ij->i">(x))", "does not fit the term"},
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
  EXPECT_THAT(Error(Parse(text)), HasSubstr("may not call itself"));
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
onnx::ModelProto WithExternalData(const std::string& location, int offset = 0) {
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
  for (const char* location : {"../folder_secret", outside.c_str(), "link"}) {
    EXPECT_THAT(Error(WithExternalData(location)), HasSubstr("outside the model's folder"));
  }
}

TEST(DocsTest, ListsExactlyTheSupportedOps) {
  const std::string page = (std::ostringstream() << std::ifstream("docs/onnx.md").rdbuf()).str();
  const size_t heading = page.find("## Supported ops");
  const size_t begin = page.find("\n\n", heading);
  const std::set<std::string> listed =
      absl::StrSplit(page.substr(begin, page.find("\n\n", begin + 1) - begin),
                     absl::ByAnyChar(", \n"), absl::SkipEmpty());
  std::set<std::string> supported;
  for (const auto& [op, converter] : AllConverters()) supported.emplace(op);
  EXPECT_THAT(listed, testing::ContainerEq(supported));
}

}  // namespace
}  // namespace heddle::onnx_import
