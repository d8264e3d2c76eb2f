#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "glog/logging.h"

namespace heddle {

// A folder for an ONNX fuzzer's input, which holds one file of external data, named "data".
class OnnxFolder {
 public:
  OnnxFolder() {
    std::string name = std::filesystem::temp_directory_path() / "heddle_fuzz_XXXXXX";
    CHECK(mkdtemp(name.data()) != nullptr) << name;
    path_ = name;
    std::ofstream(path_ / "data") << std::string(256, '\2');
  }
  ~OnnxFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace heddle
