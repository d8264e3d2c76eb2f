#include "compiler/emit/emit_test_util.h"

#include <utility>

#include "absl/strings/str_replace.h"
#include "compiler/emit/emit_program.h"
#include "compiler/emit/memory_space.h"
#include "glog/logging.h"
#include "ir/test_util.h"

namespace heddle {

runtime::Program ProgramOf(std::string_view text, const std::string& host_target) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  const ir::Module module =
      ir::ParseModule(absl::StrReplaceAll(text, {{"@host", R"(on(type = "cpu", ordinal = 0))"},
                                                 {"@gpu0", R"(on(type = "fake", ordinal = 0))"},
                                                 {"@gpu1", R"(on(type = "fake", ordinal = 1))"}}));
  Kernels kernels = CompileKernels(module, ir::Target{host_target}, kPlugins, 1).value();
  GeneratedCode fake = {.code = {.architecture = "v1", .image = "image"}};
  for (auto& [node, use] : kernels.uses) {
    if (IsOnHost(node->result()->device)) continue;
    use.target = static_cast<int>(kernels.generated.size());
    use.plan = static_cast<int>(fake.plans.size());
    fake.plans.emplace_back().steps.push_back({.kernel = {.symbol = "double", .threads = 32},
                                               .buffers = {0, 2},
                                               .tasks = node->result()->type.size()});
  }
  kernels.generated.push_back(std::move(fake));
  return EmitProgram(module, kernels, 1).value().program;
}

std::vector<Tensor> RunOn(runtime::Context& context, const std::vector<Tensor>& inputs) {
  const auto outputs = context.Run(inputs);
  CHECK(outputs.ok()) << outputs.status();
  return {outputs->begin(), outputs->end()};
}

Tensor Vector(const std::vector<double>& values) {
  return Tensor::FromFloats(DType::kF32, {std::ssize(values)}, values);
}

Tensor Integer(int64_t value) { return Tensor::FromInts(DType::kI64, {}, {&value, 1}); }

}  // namespace heddle
