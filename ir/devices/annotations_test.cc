#include "ir/devices/annotations.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/ops.h"
#include "ir/test_util.h"
#include "ir/text/printer.h"

namespace heddle::ir {
namespace {

using enum AnnotationForm;

const VirtualDevice kCpu = {.type = "cpu"};
const VirtualDevice kGpu = {.type = "gpu"};
const VirtualDevice kGpu1 = {.type = "gpu", .ordinal = 1};

class AnnotationsTest : public testing::Test {
 protected:
  // The two sides of an annotation directly around `e_`, or the error.
  std::string Sides(const Result& value) const {
    if (!value.ok()) return std::string(value.status().message());
    const Annotation annotation = ReadAnnotation(*value).value();
    EXPECT_EQ(annotation.body, e_);
    return absl::StrCat(annotation.body_device.type.value_or("any"), " -> ",
                        annotation.result_device.type.value_or("any"));
  }

  std::string Merge(const VirtualDevice& inner, AnnotationForm inner_form,
                    const VirtualDevice& outer, AnnotationForm outer_form) {
    return Sides(MaybeOnDevice(b_, OnDevice(b_, e_, inner, inner_form).value(), outer, outer_form));
  }

  Module module_ = ParseModule(R"(
    func @main(%x: f32[n], %y: i32[] on(type = "cpu")) {
      %e = exp(%x) from "exp"
      return %e
    })");
  Function& function_ = module_.functions[0];
  Value* x_ = function_.body.params[0].get();
  Value* y_ = function_.body.params[1].get();
  Value* e_ = function_.body.results[0];
  Builder b_{function_.body};
};

TEST_F(AnnotationsTest, EachFormConstrainsItsSides) {
  EXPECT_EQ(Sides(OnDevice(b_, e_, kCpu)), "cpu -> any");
  EXPECT_EQ(Sides(OnDevice(b_, e_, kCpu, kResultOnly)), "any -> cpu");
  EXPECT_EQ(Sides(OnDevice(b_, e_, kCpu, kFixed)), "cpu -> cpu");
  EXPECT_EQ(Sides(OnDevice(b_, e_, kCpu, kFree)), "any -> any");
  for (const AnnotationForm form : {kBodyOnly, kResultOnly, kFixed, kFree}) {
    EXPECT_EQ(ReadAnnotation(OnDevice(b_, e_, kCpu, form).value())->form(), form);
    EXPECT_EQ(OnDevice(b_, e_, {}, form).status().message(),
              form == kFree ? "" : "an annotation must name a device, unless it is free");
  }
}

TEST_F(AnnotationsTest, WrappersHaveTheTypeAndSourcesOfWhatTheyWrapAndNeverFuse) {
  b_.set_sources({"builder"});
  for (const Result& value : {OnDevice(b_, e_, kCpu), DeviceCopy(b_, e_, kCpu, kGpu)}) {
    const Node& node = *value.value()->node;
    EXPECT_EQ(node.result()->type, e_->type);
    EXPECT_EQ(node.sources, std::vector<std::string>{"exp"});
    EXPECT_EQ(node.op->fusion, FusionKind::kOpaque);
    EXPECT_FALSE(node.op->stateful);
  }
  EXPECT_EQ(OnDevice(b_, x_, kCpu).value()->node->sources, b_.sources());
}

TEST_F(AnnotationsTest, EachFieldOfATupleReadsAsAnAnnotation) {
  const Node* tuple = OnDevice(b_, {y_, e_}, kGpu).value();
  EXPECT_EQ(ReadAnnotation(tuple->result(0))->body, y_);
  EXPECT_EQ(tuple->result(0)->type, y_->type);
  EXPECT_EQ(Sides(tuple->result(1)), "gpu -> any");
}

TEST_F(AnnotationsTest, OnlyTheMaybeBuilderSkipsWhatSaysNothing) {
  EXPECT_EQ(MaybeOnDevice(b_, e_, {}).value(), e_);
  EXPECT_EQ(MaybeOnDevice(b_, y_, kCpu).value(), y_);
  EXPECT_NE(MaybeOnDevice(b_, y_, kGpu).value(), y_);
  EXPECT_NE(OnDevice(b_, y_, kCpu).value(), y_);
  Value* inner = OnDevice(b_, e_, kCpu).value();
  EXPECT_EQ(ReadAnnotation(OnDevice(b_, inner, kCpu).value())->body, inner);
}

TEST_F(AnnotationsTest, MergingKeepsTheInnerBodyAndTheOuterResult) {
  EXPECT_EQ(Merge(kCpu, kBodyOnly, kGpu, kBodyOnly), "cpu -> any");
  EXPECT_EQ(Merge(kCpu, kResultOnly, kGpu, kResultOnly), "any -> gpu");
  EXPECT_EQ(Merge(kCpu, kBodyOnly, kCpu, kResultOnly), "cpu -> cpu");
  EXPECT_EQ(Merge(kCpu, kFixed, kCpu, kBodyOnly), "cpu -> any");
  EXPECT_EQ(Merge(kCpu, kResultOnly, kCpu, kBodyOnly), "any -> any");
  EXPECT_EQ(Merge({}, kFree, kGpu, kFixed), "any -> gpu");
}

TEST_F(AnnotationsTest, MergingFindsContradictions) {
  const std::string contradiction = "an annotation for gpu contradicts the one inside it, for cpu";
  EXPECT_EQ(Merge(kCpu, kBodyOnly, kGpu, kResultOnly), contradiction);
  EXPECT_EQ(Merge(kCpu, kResultOnly, kGpu, kBodyOnly), contradiction);
}

TEST_F(AnnotationsTest, PassesSeeThroughAnnotationsAndRewrap) {
  Value* nested = OnDevice(b_, OnDevice(b_, e_, kCpu).value(), kGpu, kResultOnly).value();
  EXPECT_EQ(StripAnnotations(nested), e_);
  EXPECT_EQ(DefinedThroughAnnotations(nested, ops::kExp), e_->node);
  EXPECT_EQ(DefinedThroughAnnotations(nested, ops::kSin), nullptr);
  EXPECT_EQ(Sides(Rewrap(b_, *ReadAnnotation(nested), e_)), "any -> gpu");
  for (Value* other : {x_, e_, DeviceCopy(b_, nested, kGpu, kCpu).value()}) {
    EXPECT_FALSE(ReadAnnotation(other));
    EXPECT_EQ(StripAnnotations(other), other);
  }
}

TEST_F(AnnotationsTest, ACopyNeedsBothDevices) {
  EXPECT_EQ(DeviceCopy(b_, e_, {}, kGpu).status().message(), R"("from" must name a device)");
  EXPECT_EQ(MaybeDeviceCopy(b_, e_, kGpu, {}).status().message(), R"("to" must name a device)");
  EXPECT_EQ(MaybeDeviceCopy(b_, e_, kGpu, kGpu).value(), e_);
  EXPECT_NE(DeviceCopy(b_, e_, kGpu, kGpu).value(), e_);
  EXPECT_FALSE(ReadCopy(e_).value());
}

TEST_F(AnnotationsTest, NestedCopiesReadAsOneIfTheyJoin) {
  Value* inner = MaybeDeviceCopy(b_, e_, kCpu, kGpu).value();
  const Copy copy = ReadCopy(DeviceCopy(b_, inner, kGpu1, {.scope = "a"}).value()).value().value();
  EXPECT_EQ(copy.operand, e_);
  EXPECT_EQ(copy.from, kCpu);
  EXPECT_EQ(copy.to, VirtualDevice{.scope = "a"});
  EXPECT_EQ(ReadCopy(DeviceCopy(b_, inner, kCpu, kGpu1).value()).status().message(),
            "a copy from cpu reads a copy to gpu");
}

TEST_F(AnnotationsTest, AChangeOfTargetAloneMovesNoData) {
  const VirtualDevice from = {"cpu", 0, Target{"llvm"}};
  EXPECT_FALSE((Copy{e_, from, {"cpu", 0, Target{"interpreter"}}}.moves_data()));
  EXPECT_TRUE((Copy{e_, from, {"gpu", 0, from.target}}.moves_data()));
  EXPECT_TRUE((Copy{e_, from, {"cpu", 1, from.target}}.moves_data()));
  EXPECT_TRUE((Copy{e_, from, {"cpu", 0, from.target, "a"}}.moves_data()));
}

TEST_F(AnnotationsTest, AFunctionRecordsDevicesThatItsTextKeeps) {
  EXPECT_TRUE(ParamDevice(function_, 0).value().unconstrained());
  EXPECT_TRUE(ResultDevice(function_).value().unconstrained());
  ASSERT_TRUE(MaybeRecordDevices(function_, std::vector{kGpu, {}}, std::vector{kGpu1}).ok());
  const Module reread = ParseModule(Print(module_));
  EXPECT_EQ(ParamDevice(reread.functions[0], 0).value(), kGpu);
  EXPECT_TRUE(ParamDevice(reread.functions[0], 1).value().unconstrained());
  EXPECT_EQ(ResultDevice(reread.functions[0]).value(), kGpu1);
}

TEST_F(AnnotationsTest, OnlyThePlainFormRecordsNothingButOpenDevices) {
  const std::vector<VirtualDevice> params(2);
  const std::vector<VirtualDevice> results(1);
  ASSERT_TRUE(MaybeRecordDevices(function_, params, results).ok());
  EXPECT_EQ(y_->device, kCpu);
  ASSERT_TRUE(RecordDevices(function_, params, results).ok());
  EXPECT_TRUE(y_->device.unconstrained());
}

TEST_F(AnnotationsTest, ABadIndexOrCountIsAnError) {
  EXPECT_EQ(ParamDevice(function_, 2).status().message(),
            "@main has no parameter 2, since it has 2");
  EXPECT_EQ(ResultDevice(function_, -1).status().message(),
            "@main has no result -1, since it has 1");
  EXPECT_EQ(RecordDevices(function_, std::vector{kGpu}, std::vector{kGpu}).message(),
            "@main needs devices for 2 parameters and 1 results, not 1 and 1");
  EXPECT_FALSE(MaybeRecordDevices(function_, {}, {}).ok());
}

}  // namespace
}  // namespace heddle::ir
