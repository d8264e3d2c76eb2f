#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "bindings/cli/bench_report.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/inputs.h"
#include "bindings/cli/progress.h"

namespace heddle::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Enough to fault in the weights and the arena, and to wake the threads.
constexpr int kWarmUpRuns = 3;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double PeakRssMegabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

// Returns the times in milliseconds, sorted.
absl::StatusOr<std::vector<double>> TimeRuns(runtime::Dispatcher& model, const Inputs& inputs,
                                             int runs) {
  std::vector<double> times;
  for (int i = 0; i < runs; ++i) {
    model.Reset();  // The inputs are those of a first run.
    const Clock::time_point start = Clock::now();
    ABSL_RETURN_IF_ERROR(inputs.RunOn(model).status());
    times.push_back(MillisecondsSince(start));
  }
  std::ranges::sort(times);
  return times;
}

absl::StatusOr<BenchReport> Measure(Session& session, const BenchArgs& args) {
  BenchReport report{.threads = session.options().compile.threads};
  const Clock::time_point start = Clock::now();
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, PrepareFor(args.inputs, session, args.model));
  report.compile_ms = MillisecondsSince(start);

  ABSL_ASSIGN_OR_RETURN(const Inputs inputs,
                        InputsForTiming(args.inputs, args.model, session, model));

  const ProgressLine progress("Timing " + args.model);
  ABSL_RETURN_IF_ERROR(TimeRuns(model, inputs, kWarmUpRuns).status());
  ABSL_ASSIGN_OR_RETURN(report.run_ms, TimeRuns(model, inputs, args.runs));
  runtime::Context& context = model.context();
  report.copied = context.traffic().between_nodes;
  // Reading the clock at each launch costs time, so the profile has runs of its own.
  if (args.profile) {
    context.StartProfiling();
    ABSL_RETURN_IF_ERROR(TimeRuns(model, inputs, args.runs).status());
    report.profile = context.StopProfiling();
  }
  report.peak_rss_mb = PeakRssMegabytes();
  return report;
}

}  // namespace

absl::Status BenchCommand(Session& session, const BenchArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const BenchReport report, Measure(session, args));
  std::cout << (args.json ? ToJson(report) : ToText(report, TerminalColumns()));
  return absl::OkStatus();
}

}  // namespace heddle::cli
