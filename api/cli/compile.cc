#include "absl/status/status_macros.h"
#include "api/ahead_of_time.h"
#include "api/cli/commands.h"
#include "api/cli/progress.h"
#include "runtime/program_file.h"

namespace heddle::cli {

absl::Status CompileCommand(Session& session, const CompileArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const LoadedModel model, session.Load(args.model));
  ABSL_RETURN_IF_ERROR(session.CheckMayWrite(args.output));
  const ProgressLine progress("Writing " + args.output);
  ABSL_ASSIGN_OR_RETURN(const runtime::Programs programs, CompileAheadOfTime(*model.variants));
  return SavePrograms(programs, args.output);
}

}  // namespace heddle::cli
