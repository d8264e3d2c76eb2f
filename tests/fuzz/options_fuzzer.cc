// Compiles one small model with the options that the input gives, a line of "NAME VALUE" each.
// Whatever they are, the result is a valid program or a user's error.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "bindings/cli/input_file.h"
#include "compiler/explain/render.h"
#include "compiler/model.h"
#include "compiler/options.h"
#include "glog/logging.h"
#include "plugins/sdk_stamp.h"
#include "runtime/format/verify_program.h"

namespace heddle {
namespace {

// It has something for each option to act on.
constexpr std::string_view kModel = R"(
  func @main(%x: f32[n,2], %"past.0": f32[t,2], %w: f32[2,2] = f32[2,2] {1, 2, 3, 4}) {
    %a = matmul(%x, %w) from "encoder/matmul"
    %b = concat(%"past.0", %a, axis = 0) from "encoder/concat"
    %c = cast(%b, to = f64) from "decoder/cast"
    %d = exp(%c) from "decoder/exp"
    return %d as "y", %b as "present.0"
  })";

// These generate no native code, so the default target is the interpreter.
const PluginSet& Plugins() {
  static const PluginSet& plugins = *new PluginSet(
      LoadPlugins(std::vector<std::string>{"tests/fuzz/options_plugins"}, HEDDLE_SDK_STAMP));
  CHECK(plugins.errors().empty() && plugins.FindTarget("interpreter")) << plugins.status();
  return plugins;
}

absl::StatusOr<Compiled> CompileWith(const ModelOptions& options) {
  const std::string_view text = kModel;
  Source source = Source::InMemory("model.hir", BorrowBytes(text.data(), text.size()));
  ABSL_ASSIGN_OR_RETURN(ir::Module module, LoadModule(source, Plugins(), options.import));
  return Compile(std::move(module), Plugins(), options.compile);
}

void Fuzz(std::string_view lines) {
  std::vector<Option> given;
  for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const auto [name, value] =
        std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(' ', 1)));
    if (name != "input") {
      given.push_back({name, value});
    } else if (const auto file = cli::InputFile::Parse(value); file.ok()) {
      CHECK(value == file->path || value == file->name + "=" + file->path);
    }
  }
  absl::StatusOr<ModelOptions> options = ParseOptions(given);
  if (!options.ok()) return;
  for (const ir::Target& target : options->compile.targets) {
    CHECK(ir::Target::Parse(target.ToString()).value() == target);
  }

  options->compile.threads = 1;
  options->compile.verify = options->compile.keep_record = true;
  const absl::StatusOr<Compiled> compiled = CompileWith(*options);
  CHECK(!absl::IsInternal(compiled.status())) << compiled.status();
  if (!compiled.ok()) return;
  CHECK_EQ(runtime::VerifyProgram(compiled->program), absl::OkStatus());
  if (const auto explanation = explain::Explain(*compiled, {}); explanation.ok()) {
    ToText(*explanation);
  }
}

}  // namespace
}  // namespace heddle

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  heddle::Plugins();  // Coverage counts only in the libraries that are loaded by now.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  heddle::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
