#include "runtime/format/verify_program.h"

#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using ::testing::HasSubstr;

std::string ErrorAfter(void (*damage)(Program&)) {
  Program program = ApplyTwice({});
  program.devices.resize(1);
  damage(program);
  return std::string(VerifyProgram(program).message());
}

std::string ErrorFor(Instruction instruction) {
  Program program = ApplyTwice({});
  program.host_functions = {"f"};
  program.instructions = {std::move(instruction)};
  return std::string(VerifyProgram(program).message());
}

// Of a program that calls a function from one argument to one result.
std::string ErrorInCall(void (*damage)(Program&, Call&)) {
  Program program = ApplyTwice({});
  program.devices.resize(1);
  const BufferId parameter = AddBuffer(program, {.kind = Buffer::Kind::kArgument});
  const BufferId result = AddBuffer(program, {.kind = Buffer::Kind::kDynamic});
  program.instructions = {Call{.arguments = {0}, .results = {2}}, JumpUnless{0, 3},
                          Return{{result}}};
  program.functions = {{{2, 3}, {3, 3}, {parameter, result + 1}, {parameter}}};
  damage(program, std::get<Call>(program.instructions[0]));
  return std::string(VerifyProgram(program).message());
}

TEST(VerifyProgramTest, AcceptsAWellFormedProgram) {
  EXPECT_EQ(ErrorAfter([](Program&) {}), "");
  EXPECT_EQ(ErrorFor(JumpUnless{0, 1}), "");
}

TEST(VerifyProgramTest, RejectsBrokenTables) {
  EXPECT_EQ(ErrorAfter([](Program& p) { p.sizes[2].operands[1] = 2; }),
            "the program is malformed: size 2 has an operand that does not come before it");
  EXPECT_THAT(ErrorAfter([](Program& p) { p.constants = {{nullptr, 4}}; }),
              HasSubstr("constant 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[0].index = 1; }), HasSubstr("buffer 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[1].first_use = 3; }), HasSubstr("buffer 1"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[2].bytes = -1; }), HasSubstr("buffer 2"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.inputs[0].dtype = DType{99}; }), HasSubstr("input 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.outputs[0].buffer = 1; }), HasSubstr("output 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.outputs[0].role = Role{9}; }), HasSubstr("role"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.inputs[0].shape.resize(65); }), HasSubstr("too many"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.kernels[0].code = 1; }), HasSubstr("kernel 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.weights = {{}}; }), HasSubstr("weight 0 refers"));
  EXPECT_THAT(ErrorAfter([](Program& p) {
                p.weights = {{}};
                p.constants = {{}};
              }),
              HasSubstr("differs in size"));
}

TEST(VerifyProgramTest, RejectsWhatIsOnTheWrongDevice) {
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[1].device = 1; }), HasSubstr("buffer 1 is on"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.kernels[0].device = 1; }), HasSubstr("kernel 0 is on"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.kernels[0].device = 0; }), HasSubstr("no threads"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[0].device = 0; }), HasSubstr("is an input"));
  EXPECT_THAT(ErrorAfter([](Program& p) { p.buffers[1].device = 0; }), HasSubstr("instruction 0"));
  EXPECT_THAT(ErrorAfter([](Program& p) {
                p.buffers[1].device = 0;
                p.instructions = {LoadSize{.buffer = 1}};
              }),
              HasSubstr("on the wrong device"));
}

TEST(VerifyProgramTest, RejectsBrokenInstructions) {
  EXPECT_THAT(ErrorFor(Launch{.kernel = 1}), HasSubstr("a kernel that does not exist"));
  EXPECT_THAT(ErrorFor(Launch{.buffers = {3}}), HasSubstr("a buffer that does not exist"));
  EXPECT_THAT(ErrorFor(Launch{.flops = 3}), HasSubstr("a size that does not exist"));
  EXPECT_THAT(ErrorFor(Allocate{1}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(Copy{.from = 1, .to = 0}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(ComputeSize{3}), HasSubstr("a size that does not exist"));
  EXPECT_THAT(ErrorFor(SetSize{1, 0}), HasSubstr("no variable"));
  EXPECT_THAT(ErrorFor(LoadSize{.dtype = DType::kF32}), HasSubstr("from floats"));
  EXPECT_THAT(ErrorFor(Check{.shown = {{"m", 3}}}), HasSubstr("a size that does not exist"));
  EXPECT_THAT(ErrorFor(JumpUnless{0, 2}), HasSubstr("jumps out"));
  EXPECT_THAT(ErrorFor(Release{1}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(Move{1, 2}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(Append{2, 2}), HasSubstr("to itself"));
  EXPECT_THAT(ErrorFor(Await{0}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(HostCall{1}), HasSubstr("a host function that does not exist"));
  EXPECT_THAT(ErrorFor(HostCall{.outputs = {{.buffer = 0}}}), HasSubstr("wrong kind of buffer"));
  EXPECT_THAT(ErrorFor(HostCall{.variables = {1}}), HasSubstr("no variable"));
  EXPECT_THAT(ErrorFor(Call{}), HasSubstr("a function that does not exist"));
  EXPECT_THAT(ErrorFor(Return{}), HasSubstr("ends no function"));
}

TEST(VerifyProgramTest, RejectsBrokenCalls) {
  EXPECT_EQ(ErrorInCall([](Program&, Call&) {}), "");
  EXPECT_THAT(ErrorInCall([](Program&, Call& c) { c.results = {}; }), HasSubstr("does not match"));
  EXPECT_THAT(ErrorInCall([](Program&, Call& c) { c.results = {1}; }), HasSubstr("wrong kind"));
  EXPECT_THAT(ErrorInCall([](Program& p, Call&) { p.buffers[3].device = 0; }),
              HasSubstr("wrong device"));
  EXPECT_THAT(ErrorInCall([](Program& p, Call&) { p.functions[0].sizes.end = 4; }),
              HasSubstr("a range that does not exist"));
  EXPECT_THAT(ErrorInCall([](Program& p, Call&) { p.functions[0].instructions = {1, 2}; }),
              HasSubstr("does not end in a return"));
  EXPECT_THAT(ErrorInCall([](Program& p, Call&) { p.instructions[1] = JumpUnless{0, 2}; }),
              HasSubstr("into another function"));
}

}  // namespace
}  // namespace heddle::runtime
