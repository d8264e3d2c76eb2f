#include <cstdlib>
#include <string>

#include "bindings/c/test_util.h"

namespace heddle {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(ModelTest, ListsItsPorts) {
  const Model model = CompileText(kScale, {{"wrt", "w"}});
  ASSERT_EQ(model.inputs().size(), 2);
  const HeddlePort& x = *model.inputs()[0];
  EXPECT_STREQ(x.name, "x");
  EXPECT_EQ(x.dtype.code, kDLFloat);
  EXPECT_THAT(std::vector(x.shape, x.shape + x.ndim), ElementsAre(-1, 2));
  EXPECT_THAT(std::vector<std::string>(x.dim_names, x.dim_names + 2), ElementsAre("batch", "2"));
  EXPECT_STREQ(model.inputs()[1]->name, "y_grad");
  EXPECT_STREQ(model.outputs().at(1)->name, "w_grad");
  EXPECT_STREQ(model.weights().at(0)->name, "w");
  EXPECT_EQ(model.weights()[0]->shape[0], 2);
  EXPECT_TRUE(model.warnings().empty());
  EXPECT_EQ(CompileText(kScale, {{"dim", "batch=3"}}).inputs()[0]->shape[0], 3);
  EXPECT_EQ(CompileText(kScale, {{"dim", "batch=1..3"}}).inputs()[0]->shape[0], -1);
}

TEST(ModelTest, ProgressCanEndACompilationAtAnyStep) {
  const HeddleProgress count_down = [](const char*, int64_t, int64_t, void* left) {
    return --*static_cast<int*>(left) >= 0;
  };
  int left = 0;
  heddle_set_progress(count_down, &left);
  for (int allowed = 0; allowed < 8; ++allowed) {
    left = allowed;
    EXPECT_FAILS(CompileText(kScale), kHeddleCancelled, "cancelled");
    EXPECT_EQ(left, -1);
  }
  heddle_set_progress(nullptr, nullptr);
  EXPECT_THAT(RunOnRow(CompileText(kScale)), ElementsAre(10, 200));
}

TEST(ModelTest, ComesBackFromAFileOrFromMemory) {
  const Model model = CompileText(kScale);
  const std::string path = TestFolder() / "model.heddle";
  model.Save(path);
  EXPECT_THAT(RunOnRow(Model::Load(path)), ElementsAre(10, 200));
  EXPECT_THAT(RunOnRow(Model::Compile(path)), ElementsAre(10, 200));

  std::string bytes = model.SaveMemory();
  EXPECT_EQ(bytes, ReadFile(path));
  const Model copies[] = {Model::LoadMemory(bytes), Model::CompileMemory(bytes, "model.onnx")};
  bytes.assign(bytes.size(), 0);
  for (const Model& copy : copies) EXPECT_THAT(RunOnRow(copy), ElementsAre(10, 200));
}

TEST(ModelTest, BorrowsAlignedBytes) {
  const std::string bytes = CompileText(kScale).SaveMemory();
  const internal::Owned<char> block(static_cast<char*>(std::aligned_alloc(64, bytes.size() + 64)),
                                    std::free);
  const std::string_view view(block.get(), bytes.copy(block.get(), bytes.size()));
  const Model model = Model::LoadMemory(view, {{"borrow", "on"}});
  const float weights[] = {10, 100};
  const size_t at = view.rfind({reinterpret_cast<const char*>(weights), sizeof(weights)});
  *reinterpret_cast<float*>(block.get() + at) = 7;
  EXPECT_THAT(RunOnRow(model), ElementsAre(7, 200));
  EXPECT_FAILS(Model::LoadMemory(view.substr(4), {{"borrow", "on"}}), kHeddleInvalidArgument,
               "multiple of 64");
}

TEST(ModelTest, OneForAnotherMachineCanBeSavedButNotRun) {
#ifdef __x86_64__
  const Model model = CompileText(kScale, {{"target", "llvm:arch=aarch64"}});
#else
  const Model model = CompileText(kScale, {{"target", "llvm:arch=x86_64"}});
#endif
  EXPECT_FAILS(Context{model}, kHeddleUnsupported, "aarch64");
  const std::string bytes = model.SaveMemory();
  EXPECT_FAILS(Model::LoadMemory(bytes), kHeddleUnsupported, "aarch64");
}

#ifdef __x86_64__
TEST(ModelTest, OneForSeveralCpusTakesOneThatRunsHere) {
  // No CPU has the features of both the first and the last.
  const std::string plain = CompileText(kScale, {{"target", "llvm:cpu=x86-64"}}).SaveMemory();
  const std::string bytes =
      CompileText(kScale, {{"target", "llvm:cpu=bdver4+x86-64+sapphirerapids"}}).SaveMemory();
  EXPECT_GT(bytes.size(), 2 * plain.size());
  const Model loaded = Model::LoadMemory(bytes);
  EXPECT_THAT(RunOnRow(loaded), ElementsAre(10, 200));
  EXPECT_EQ(loaded.SaveMemory(), bytes);
}
#endif

TEST(ModelTest, ExplainsItself) {
  EXPECT_THAT(CompileText(kScale, {{"explain", "on"}, {"place", "scale=cpu"}}).Explain("json"),
              HasSubstr("pinned by --place scale=cpu"));
  const Model model = CompileText(kScale);
  EXPECT_THAT(model.Explain(), AllOf(HasSubstr("scale"), HasSubstr("cpu:0")));
  EXPECT_FAILS(model.Explain("pdf"), kHeddleInvalidArgument, "html, json, text");
}

TEST(ModelTest, MistakesAreErrors) {
  EXPECT_FAILS(Model::Load("absent.heddle"), kHeddleNotFound, "absent.heddle");
  EXPECT_FAILS(Model::Compile("absent.onnx"), kHeddleNotFound, "absent.onnx");
  EXPECT_FAILS(Model::Load("examples/digits/model.onnx"), kHeddleInvalidArgument, "not a compiled");
  EXPECT_FAILS(Model::Load({"a\0b", 3}), kHeddleInvalidArgument, "zero byte");
  EXPECT_FAILS(Model::LoadMemory({}), kHeddleDamaged, "truncated");
  EXPECT_FAILS(Model::CompileMemory("", "a.onnx"), kHeddleInvalidArgument, "empty");
  EXPECT_FAILS(Model::CompileMemory("junk", "a.onnx"), kHeddleInvalidArgument, "a.onnx: ");
  EXPECT_FAILS(Model::CompileMemory("junk", "a.txt"), kHeddleInvalidArgument, ".onnx");
  EXPECT_FAILS(CompileText("func @main() {"), kHeddleInvalidArgument, "model.hir:1:15");

  const auto compile_with = [](const Options& options) { CompileText(kScale, options); };
  EXPECT_FAILS(compile_with({{"dims", "n=1"}}), kHeddleInvalidArgument, "The options are: target");
  EXPECT_FAILS(compile_with({{"dim", "batch"}}), kHeddleInvalidArgument, "--dim batch: write");
  for (const char* range : {"batch=5..1", "batch=1..", "batch=..5", "batch=1..2..3", "batch=-1..4"})
    EXPECT_FAILS(compile_with({{"dim", range}}), kHeddleInvalidArgument, "NAME=LEAST..MOST");
  EXPECT_FAILS(compile_with({{"dim", "batch=2"}, {"dim", "batch=1..5"}}), kHeddleInvalidArgument,
               "already fixed");
  EXPECT_FAILS(compile_with({{"of", "y"}}), kHeddleInvalidArgument, "requires --wrt");
  EXPECT_FAILS(compile_with({{"cache", "off"}}), kHeddleInvalidArgument, "only once");
  EXPECT_FAILS(compile_with({{"explain", "1"}}), kHeddleInvalidArgument, "on or off");
  EXPECT_FAILS(compile_with({{"replaceable", "v"}}), kHeddleInvalidArgument, "no such weight");
  EXPECT_FAILS(compile_with({{"plugin-path", "absent"}}), kHeddleNotFound, "absent");

  const Model model = CompileText(kScale);
  EXPECT_FAILS(model.Save("absent/model.heddle"), kHeddleNotFound, "absent/model.heddle");
  EXPECT_FAILS(Context(model, {{"threads", "0"}}), kHeddleInvalidArgument, "from 1 to");
  EXPECT_FAILS(Context(model, {{"dim", "n=1"}}), kHeddleInvalidArgument, "are: threads");
  std::string bytes = model.SaveMemory();
  EXPECT_FAILS(Model::LoadMemory(bytes, {{"dim", "n=1"}}), kHeddleInvalidArgument, "plugin-path");
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_FAILS(Model::LoadMemory(bytes), kHeddleDamaged, "checksum");
  EXPECT_FAILS(CompileText(kScale, {{"target", "interpreter"}}).SaveMemory(), kHeddleUnsupported,
               "interpreted");
}

TEST(ModelTest, NullArgumentsAreErrors) {
  const Model model = CompileText(kScale);
  const Context context(model);
  auto* result = reinterpret_cast<HeddleModel*>(8);
  const HeddleOption option = {"dim", nullptr};
  const DLTensor* inputs[] = {nullptr};
  DLManagedTensorVersioned* output = nullptr;
  for (HeddleError* error : {
           heddle_load(nullptr, nullptr, 0, &result),
           heddle_load("a", nullptr, 0, nullptr),
           heddle_load("a", nullptr, 1, &result),
           heddle_load_memory(nullptr, 1, nullptr, 0, &result),
           heddle_compile("a", &option, 1, &result),
           heddle_compile_memory("a", 1, nullptr, nullptr, 0, &result),
           heddle_save(nullptr, "a"),
           heddle_save_memory(model.get(), nullptr, nullptr),
           heddle_explain(model.get(), nullptr, nullptr),
           heddle_context_create(nullptr, nullptr, 0, nullptr),
           heddle_context_set_weight(context.get(), "w", nullptr),
           heddle_context_set_poll(nullptr, nullptr, nullptr),
           heddle_run(nullptr, inputs, 1, &output, 1),
           heddle_run(context.get(), nullptr, 1, &output, 1),
           heddle_run(context.get(), inputs, 1, nullptr, 1),
       }) {
    EXPECT_FAILS(internal::Check(error), kHeddleInvalidArgument, "null");
  }
  EXPECT_EQ(result, nullptr);
  size_t count = 1;
  heddle_model_inputs(nullptr, &count);
  EXPECT_EQ(count, 0);
  heddle_free(nullptr);
  heddle_model_free(nullptr);
  heddle_context_free(nullptr);
  heddle_context_cancel(nullptr);
}

TEST(ModelTest, ACProgramRunsAHostFunctionWithOnlyTheRuntime) {
  const std::filesystem::path folder = TestFolder();
  CompileText(R"(
    func @main(%x: f32[1,4]) {
      %row = reshape(%x, shape = [4])
      %keys = cast(%row, to = i64)
      %count = constant(value = i64[] {5})
      %order, %starts = host_call(%keys, %count, function = "bucket", results = [i64[4], i64[6]])
      %back = neg(%order)
      %first = gather(%row, %back, axis = 0)
      return %first
    })")
      .Save(folder / "model.heddle");
  // The dynamic loader lists each library that it opens.
  const std::string command = "LD_DEBUG=files bindings/c/example '" + folder.string() +
                              "/model.heddle' >'" + folder.string() + "/log' 2>&1";
  ASSERT_EQ(std::system(command.c_str()), 0) << ReadFile(folder / "log");
  EXPECT_THAT(ReadFile(folder / "log"),
              AllOf(HasSubstr("1.000000\n"), HasSubstr("libhost_functions.so"),
                    Not(HasSubstr("file=libheddle_core")), Not(HasSubstr("libllvm")),
                    Not(HasSubstr("file=libprotobuf"))));
}

}  // namespace
}  // namespace heddle
