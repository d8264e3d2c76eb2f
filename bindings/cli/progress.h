#pragma once

#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"

namespace heddle::cli {

// From a second after it is made until it is destroyed, shows a line with the elapsed time on
// standard error, if that is a terminal. Nothing else may print meanwhile.
class ProgressLine {
 public:
  explicit ProgressLine(std::string activity);
  ~ProgressLine();

 private:
  absl::Notification done_;
  std::thread thread_;
};

template <typename Work>
auto WithProgress(std::string activity, Work work) {
  const ProgressLine line(std::move(activity));
  return work();
}

}  // namespace heddle::cli
