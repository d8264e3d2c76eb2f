#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace heddle::runtime {

// How far each node of a model has got along its stream of random numbers. Contexts share this, so
// that no two of them draw the same numbers.
class Streams {
 public:
  int64_t Next(const std::string& node) {
    const std::scoped_lock lock(mutex_);
    return positions_[node]++;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int64_t> positions_;
};

}  // namespace heddle::runtime
