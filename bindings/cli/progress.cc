#include "bindings/cli/progress.h"

#include <unistd.h>

#include <iostream>
#include <string_view>

#include "absl/time/time.h"
#include "glog/logging.h"

namespace heddle::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
// A line that wrapped could not be erased.
constexpr std::string_view kWrapOff = "\x1b[?7l";
constexpr std::string_view kWrapOn = "\x1b[?7h";

}  // namespace

ProgressLine::ProgressLine(std::string activity) {
  // The verbose log shows progress already.
  if (isatty(STDERR_FILENO) == 0 || VLOG_IS_ON(1)) return;
  thread_ = std::thread([this, activity = std::move(activity)] {
    int seconds = 0;
    while (!done_.WaitForNotificationWithTimeout(absl::Seconds(1))) {
      std::cerr << kEraseLine << kWrapOff << "[" << ++seconds << " s] " << activity << kWrapOn;
    }
    if (seconds > 0) std::cerr << kEraseLine;
  });
}

ProgressLine::~ProgressLine() {
  done_.Notify();
  if (thread_.joinable()) thread_.join();
}

}  // namespace heddle::cli
