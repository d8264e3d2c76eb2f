#include "absl/status/status_macros.h"
#include "api/cli/commands.h"
#include "api/cli/progress.h"
#include "runtime/program_file.h"

namespace heddle::cli {

absl::Status CompileCommand(Session& session, const CompileArgs& args) {
  ABSL_RETURN_IF_ERROR(CheckSparesModel(args.output, args.model));
  ABSL_ASSIGN_OR_RETURN(const Compiled compiled, session.Load(args.model));
  const ProgressLine progress("Writing " + args.output);
  return runtime::SaveProgram(compiled.program, args.output);
}

}  // namespace heddle::cli
