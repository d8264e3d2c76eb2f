#include "runtime/format/program_file.h"

#include <filesystem>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

Program ProgramWithEverything() {
  Program program = ApplyTwice({"apply", {"it failed"}});
  const SizeId variable = AddSize(program, Size::Kind::kVariable);
  program.code = {{"x86_64", {"avx2"}, std::string("ELF\0image", 9)}, {"sm_90", {}, "cubin"}};
  program.constants = {
      {Floats({3}, {1, 2, 3}).storage(), 12}, {nullptr, 0}, {Floats({1}, {4}).storage(), 4}};
  AddBuffer(program, {.kind = Buffer::Kind::kConstant, .index = 2});
  program.instructions.insert(program.instructions.end(),
                              {Copy{3, 2, 1, true}, ComputeSize{2}, SetSize{variable, 1},
                               LoadSize{variable, 1, DType::kU8, 5},
                               Check{1, "too big", {{"bytes", 2}}}, JumpUnless{2, 4}});
  program.devices = {{"gpu", 3}};
  program.kernels.push_back({.symbol = "remote", .device = 0, .threads = 128, .code = 1});
  AddBuffer(program, {.device = 0});
  program.outputs[0].role = Role::kElements;
  program.outputs.push_back({"y.shapes", DType::kI64, {{"n", 0}, {"4", 1}}, 3, Role::kShapes});
  program.weights = {{"w", DType::kI8, {2, 6}, 0}};
  program.strings = {"text"};
  program.host_functions = {"first", "second"};
  AddBuffer(program, {.kind = Buffer::Kind::kDynamic});
  AddBuffer(program, {.kind = Buffer::Kind::kArgument});
  program.instructions.insert(
      program.instructions.end(),
      {Release{2}, Move{2, 5}, Append{1, 5, 2}, Await{4},
       HostCall{1, {{DType::kI8, {1}, 0}}, {{DType::kU8, {2}, 5}}, {variable}, "node", "label"},
       Call{0, {1}, {2}, {2}, {0}, "caller"}, Return{{5}, {1}}});
  program.functions = {{{15, 16}, {3, 4}, {5, 7}, {6}, {variable}}};
  program.states = {{{"past", DType::kU8, {}, 5}, {"present", DType::kU8, {}, 2}}};
  return program;
}

// Version 2 added the second.
Programs VariantsWithEverything() {
  Programs programs(2, ProgramWithEverything());
  programs[1].instructions[6] = Guard{"the rank", 1, 4, 6};
  programs[1].speculation = {true, {"x"}, true, {{"w", DType::kI8, {2, 6}, true}}};
  programs[1].origin = "a digest";
  programs[1].constants[2].storage = Floats({1}, {5}).storage();
  return programs;
}

std::string SavedBytes() {
  EXPECT_TRUE(SavePrograms(VariantsWithEverything(), TestPath("saved")).ok());
  return ReadTestFile(TestPath("saved"));
}

std::string LoadError(const std::string& contents) {
  return std::string(LoadPrograms(WriteTestFile("bad", contents)).status().message());
}

void ExpectEverything(const Program& p) {
  const auto n = ElementsAre(FieldsAre("n", 0));
  EXPECT_THAT(p.inputs, ElementsAre(FieldsAre("x", DType::kF32, n, 0, Role::kTensor)));
  EXPECT_THAT(p.outputs,
              ElementsAre(FieldsAre("y", DType::kF32, n, 2, Role::kElements),
                          FieldsAre("y.shapes", DType::kI64, SizeIs(2), 3, Role::kShapes)));
  EXPECT_THAT(p.states,
              ElementsAre(FieldsAre(Field(&Port::name, "past"), Field(&Port::buffer, 2), -1)));
  EXPECT_EQ(p.sizes.at(1).value, 4);
  EXPECT_THAT(p.sizes.at(2), FieldsAre(Size::Kind::kMul, 0, ElementsAre(0, 1, 0)));
  EXPECT_THAT(p.buffers.at(1), FieldsAre(Buffer::Kind::kArena, 0, 2, 0, 2, kHost));
  EXPECT_EQ(p.buffers.at(4).device, 0);
  EXPECT_EQ(p.buffers.at(3).index, 2);
  EXPECT_THAT(
      p.kernels,
      ElementsAre(FieldsAre("apply", ElementsAre("it failed"), testing::IsNull(), kHost, 0, 0),
                  FieldsAre("remote", ElementsAre(), testing::IsNull(), 0, 128, 1)));
  EXPECT_THAT(p.devices, ElementsAre(FieldsAre("gpu", 3)));
  EXPECT_THAT(p.code,
              ElementsAre(FieldsAre("x86_64", ElementsAre("avx2"), std::string("ELF\0image", 9)),
                          FieldsAre("sm_90", ElementsAre(), "cubin")));
  EXPECT_THAT(p.weights, ElementsAre(FieldsAre("w", DType::kI8, ElementsAre(2, 6), 0)));
  EXPECT_THAT(p.strings, ElementsAre("text"));
  EXPECT_THAT(p.host_functions, ElementsAre("first", "second"));
  const auto one = [](int32_t id) { return std::vector{id}; };
  EXPECT_THAT(p.functions, ElementsAre(FieldsAre(FieldsAre(15, 16), FieldsAre(3, 4),
                                                 FieldsAre(5, 7), one(6), one(3))));
  ASSERT_EQ(p.instructions.size(), 16);
  EXPECT_THAT(std::get<Allocate>(p.instructions[1]), FieldsAre(2));
  EXPECT_THAT(std::get<Launch>(p.instructions[2]),
              FieldsAre(0, ElementsAre(1, 2), ElementsAre(0), 0, 2, "second", 2));
  EXPECT_THAT(std::get<Copy>(p.instructions[3]), FieldsAre(3, 2, 1, true));
  EXPECT_THAT(std::get<ComputeSize>(p.instructions[4]), FieldsAre(2));
  EXPECT_THAT(std::get<SetSize>(p.instructions[5]), FieldsAre(3, 1));
  EXPECT_THAT(std::get<LoadSize>(p.instructions[6]), FieldsAre(3, 1, DType::kU8, 5));
  EXPECT_THAT(std::get<Check>(p.instructions[7]),
              FieldsAre(1, "too big", ElementsAre(FieldsAre("bytes", 2))));
  EXPECT_THAT(std::get<JumpUnless>(p.instructions[8]), FieldsAre(2, 4));
  EXPECT_THAT(std::get<Release>(p.instructions[9]), FieldsAre(2));
  EXPECT_THAT(std::get<Move>(p.instructions[10]), FieldsAre(2, 5));
  EXPECT_THAT(std::get<Append>(p.instructions[11]), FieldsAre(1, 5, 2));
  EXPECT_THAT(std::get<Await>(p.instructions[12]), FieldsAre(4));
  EXPECT_THAT(std::get<HostCall>(p.instructions[13]),
              FieldsAre(1, ElementsAre(FieldsAre(DType::kI8, one(1), 0)),
                        ElementsAre(FieldsAre(DType::kU8, one(2), 5)), one(3), "node", "label"));
  EXPECT_THAT(std::get<Call>(p.instructions[14]),
              FieldsAre(0, one(1), one(2), one(2), one(0), "caller"));
  EXPECT_THAT(std::get<Return>(p.instructions[15]), FieldsAre(one(5), one(1)));
  EXPECT_TRUE(Tensor(DType::kF32, {1}, p.constants.at(2).storage) == Floats({1}, {4}));
}

void ExpectEveryVariant(const Programs& programs) {
  ASSERT_THAT(programs, SizeIs(2));
  ExpectEverything(programs[0]);
  const Program& p = programs[1];
  EXPECT_THAT(std::get<Guard>(p.instructions[6]), FieldsAre("the rank", 1, 4, 6));
  EXPECT_THAT(p.speculation,
              FieldsAre(true, ElementsAre("x"), true,
                        ElementsAre(FieldsAre("w", DType::kI8, ElementsAre(2, 6), true))));
  EXPECT_EQ(p.origin, "a digest");
  EXPECT_EQ(p.constants.at(0).storage, programs[0].constants[0].storage);
  EXPECT_TRUE(Tensor(DType::kF32, {1}, p.constants.at(2).storage) == Floats({1}, {5}));
}

TEST(ProgramFileTest, EveryFieldSurvives) {
  ExpectEveryVariant(LoadPrograms(WriteTestFile("model", SavedBytes())).value());
}

// These files must never be made again. A later version of the format adds one of its own.
TEST(ProgramFileTest, EveryFieldOfEachVersionStillLoads) {
  ExpectEverything(LoadPrograms("runtime/format/testdata/version_1.heddle").value().at(0));
  ExpectEveryVariant(LoadPrograms("runtime/format/testdata/version_2.heddle").value());
}

TEST(ProgramFileTest, WeightsOutliveWritesToTheFile) {
  const Programs programs = LoadPrograms(WriteTestFile("model", SavedBytes())).value();
  WriteTestFile("model", "cut short");
  ExpectEveryVariant(programs);
}

TEST(ProgramFileTest, WeightsLieEndToEndOnCacheLines) {
  const std::vector<Constant> weights =
      LoadPrograms(WriteTestFile("model", SavedBytes()))->front().constants;
  EXPECT_TRUE(Tensor(DType::kF32, {3}, weights.at(0).storage) == Floats({3}, {1, 2, 3}));
  EXPECT_TRUE(Tensor(DType::kF32, {1}, weights.at(2).storage) == Floats({1}, {4}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(weights[0].storage.get()) % kCacheLineBytes, 0);
  EXPECT_EQ(weights[2].storage.get() - weights[0].storage.get(), kCacheLineBytes);
}

TEST(ProgramFileTest, ReportsTruncationAnywhere) {
  const std::string bytes = SavedBytes();
  for (size_t length = 1; length < bytes.size(); ++length) {
    ASSERT_THAT(LoadError(bytes.substr(0, length)),
                StartsWith(TestPath("bad") + ": the compiled file is truncated"));
  }
}

TEST(ProgramFileTest, ReportsDamageAnywhere) {
  const std::string bytes = SavedBytes();
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 4;
    ASSERT_THAT(LoadError(damaged),
                HasSubstr(i < 8 ? "not a compiled" : (i < 12 ? "or upgrade" : "is damaged")));
  }
  EXPECT_THAT(LoadError(bytes + "x"), HasSubstr("extra bytes"));
}

TEST(ProgramFileTest, RefusesInterpretedKernelsAndWritesNothing) {
  const Program program = ApplyTwice({.interpreted = [](auto...) { return 0; }});
  EXPECT_THAT(SavePrograms({&program, 1}, TestPath("model")).message(),
              HasSubstr("interpreted kernels"));
  EXPECT_TRUE(std::filesystem::is_empty(TestPath("")));
}

TEST(ProgramFileTest, IsRecognisedByItsContents) {
  EXPECT_TRUE(IsProgram(SavedBytes()));
  EXPECT_FALSE(IsProgram("func @main"));
}

}  // namespace
}  // namespace heddle::runtime
