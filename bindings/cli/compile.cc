#include "absl/status/status_macros.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/progress.h"
#include "compiler/ahead_of_time.h"
#include "runtime/format/program_file.h"

namespace heddle::cli {

absl::Status CompileCommand(Session& session, const CompileArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const LoadedModel model, session.Load(args.model));
  ABSL_RETURN_IF_ERROR(session.CheckMayWrite(args.output));
  const ProgressLine progress("Writing " + args.output);
  ABSL_ASSIGN_OR_RETURN(const runtime::Programs programs,
                        CompileAheadOfTime(*model.variants, model.builds));
  return SavePrograms(programs, args.output);
}

}  // namespace heddle::cli
