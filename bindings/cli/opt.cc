#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/progress.h"
#include "compiler/setup.h"
#include "glog/logging.h"
#include "ir/analysis/verifier.h"
#include "ir/text/printer.h"
#include "plugins/pass_context.h"

namespace heddle::cli {
namespace {

absl::StatusOr<const PassDef*> FindPass(const PluginSet& plugins, const std::string& name) {
  if (const PassDef* pass = plugins.FindPass(name)) return pass;
  const std::string known = absl::StrJoin(
      plugins.passes(), ", ", [](std::string* out, const PassDef* pass) { *out += pass->name; });
  return absl::NotFoundError(absl::StrCat("no plugin provides the pass \"", name,
                                          "\". The passes are: ", known.empty() ? "none" : known));
}

absl::Status RunAndVerify(const PassDef& pass, ir::Module& module, PassContext& context) {
  ABSL_ASSIGN_OR_RETURN(const bool changed, RunPass(pass, module, context),
                        _.SetPrepend() << "pass " << pass.name << ": ");
  VLOG(1) << "pass " << pass.name << (changed ? " changed the module" : " changed nothing");
  ABSL_RETURN_IF_ERROR(ir::Verify(module)).SetPrepend()
      << "pass " << pass.name << " left invalid IR: ";
  return absl::OkStatus();
}

absl::StatusOr<std::string> Optimize(Session& session, const OptArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const PluginSet* plugins, session.plugins().Get());
  std::vector<const PassDef*> passes;
  for (const std::string& name : args.passes) {
    ABSL_ASSIGN_OR_RETURN(passes.emplace_back(), FindPass(*plugins, name));
  }
  const ProgressLine progress("Optimising " + args.model);
  std::vector<std::string> source_nodes;
  ImportOptions options = session.options().import;
  options.source_nodes = &source_nodes;
  ABSL_ASSIGN_OR_RETURN(Source source, Source::Open(args.model));
  if (const auto& folder = session.options().side_folder) source.set_side_folder(*folder);
  ABSL_ASSIGN_OR_RETURN(ir::Module module, LoadModule(source, *plugins, options));
  if (args.kernels) {
    CompileOptions whole = session.options().compile;
    whole.keep_record = true;
    ABSL_ASSIGN_OR_RETURN(const Compiled compiled,
                          Compile(std::move(module), *plugins, whole, source_nodes));
    return compiled.kernel_text();
  }
  ABSL_ASSIGN_OR_RETURN(Setup setup,
                        SetUp(module, *plugins, session.options().compile, source_nodes));
  for (const PassDef* pass : passes) {
    ABSL_RETURN_IF_ERROR(RunAndVerify(*pass, module, setup.context));
  }
  return ir::Print(module);
}

}  // namespace

absl::Status OptCommand(Session& session, const OptArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, Optimize(session, args));
  std::cout << text;
  return absl::OkStatus();
}

}  // namespace heddle::cli
