#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "runtime/device/driver.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// Holds back a device's launches and copies, so that its queue gets them as one graph.
//
// Capturing takes time, so a batch is captured only when it comes a second time. If its arguments
// then change, as they do with the shapes or in each step of a decoder, the graph is updated. A
// driver that cannot do that gets the launches one by one, until the same ones come twice again.
class Batcher {
 public:
  Batcher(const Program& program, const OpenDevice& device) : program_(program), device_(device) {}

  // `arguments` need last only until this returns.
  void AddLaunch(const Launch& launch, const HeddleLaunch& arguments);
  void AddCopy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes);

  bool empty() const { return next_.steps.empty(); }
  // A long loop's work should not wait for its end.
  bool is_full() const { return next_.steps.size() >= 2048; }

  // Gives `queue` all that has been added. That is forgotten even if this fails.
  absl::Status Flush(Queue& queue);

 private:
  struct Step {
    const Launch* launch;  // Null for a copy.
    void* kernel;
    size_t buffer_count;

    friend bool operator==(const Step&, const Step&) = default;
  };
  struct Batch {
    std::vector<Step> steps;
    // Their arguments, end to end. A launch's numbers are its blocks, its shared bytes and its
    // sizes, and a copy's is its bytes.
    std::vector<HeddleDeviceAddress> buffers;
    std::vector<int64_t> numbers;
  };
  struct Known {
    Batch last;
    int64_t releases = 0;  // The device's, when that came.
    Handle graph;          // Of `last`.
    bool is_hopeless = false;
  };

  absl::Status Issue(Queue& queue) const;
  absl::Status Submit(Queue& queue);

  const Program& program_;
  const OpenDevice& device_;
  Batch next_;
  std::vector<Known> known_;  // Each has other steps.
};

}  // namespace heddle::runtime
