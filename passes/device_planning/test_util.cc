#include "passes/device_planning/test_util.h"

#include "absl/strings/str_replace.h"
#include "ir/test_util.h"
#include "passes/device_planning/device_planning.h"

namespace heddle::passes {
namespace {

std::string ExpandInput(std::string_view text) {
  return absl::StrReplaceAll(text, {{"CPU", R"(on(type = "cpu"))"},
                                    {"GPU", R"(on(type = "gpu"))"},
                                    {"GPU1", R"(on(type = "gpu", ordinal = 1))"},
                                    {"GPU_A", R"(on(type = "gpu", scope = "a"))"},
                                    {"GPU_B", R"(on(type = "gpu", scope = "b"))"},
                                    {"SCOPE_A", R"(on(scope = "a"))"},
                                    {"SCOPE_B", R"(on(scope = "b"))"},
                                    {"only body", "result = on(), body"},
                                    {"only result", "body = on(), result"},
                                    {"free", "body = on(), result = on()"}});
}

std::string ExpandPlan(std::string_view text) {
  const std::string gpu = R"(on(type = "gpu", target = "cuda" host "llvm", ordinal = )";
  return absl::StrReplaceAll(text, {{"CPU", R"(on(type = "cpu", target = "llvm", ordinal = 0))"},
                                    {"GPU", gpu + "0)"},
                                    {"GPU1", gpu + "1)"},
                                    {"GPU_A", gpu + R"(0, scope = "a"))"},
                                    {"GPU_B", gpu + R"(0, scope = "b"))"}});
}

}  // namespace

const ir::CompilationConfig& CpuAndGpu() {
  static const ir::CompilationConfig kConfig =
      ir::CompilationConfig::Create({.kinds = {{"llvm", "cpu"}, {"cuda", "gpu"}},
                                     .targets = {{"llvm"}, {"cuda"}},
                                     .default_type = "gpu"})
          .value();
  return kConfig;
}

void ExpectPlan(std::string_view before, std::string_view after,
                const ir::CompilationConfig& config) {
  const auto plan = [&](ir::Module& module) { return PlanDevices(module, config); };
  ir::ExpectRewrite(plan, ExpandInput(before), ExpandPlan(after));
  ir::ExpectUnchanged(plan, ExpandPlan(after));
}

std::string PlanError(std::string_view text) {
  ir::Module module = ir::ParseModule(ExpandInput(text));
  return std::string(PlanDevices(module, CpuAndGpu()).status().message());
}

}  // namespace heddle::passes
