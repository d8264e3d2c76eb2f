#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "heddle/heddle.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/variants.h"
#include "runtime/format/program.h"

namespace heddle {

struct CompilationRecord;

namespace c_api {

// Inputs, outputs or weights, as the C API lists them.
class PortList {
 public:
  // `port` has no dimensions yet, and gets none if its `ndim` is -1. Its name must outlive this
  // list.
  void Add(HeddlePort port, std::vector<int64_t> shape, std::vector<std::string> dim_names);
  std::span<const HeddlePort* const> ports() const { return pointers_; }

 private:
  struct Entry {
    HeddlePort port;
    std::vector<int64_t> shape;
    std::vector<std::string> dim_names;
    std::vector<const char*> dim_name_pointers;
  };

  std::deque<Entry> entries_;
  std::vector<const HeddlePort*> pointers_;
};

// What a HeddleModel is made from.
struct ModelParts {
  // A model that was compiled for another machine cannot run, but can be listed and saved.
  std::shared_ptr<runtime::Variants> variants;
  std::vector<std::string> warnings;
  std::shared_ptr<const CompilationRecord> record;
  std::vector<std::string> source_paths;
  std::vector<std::shared_ptr<runtime::Variants>> builds;  // For each of several CPUs.
};

absl::StatusOr<HeddleModel*> NewModel(ModelParts parts);

}  // namespace c_api
}  // namespace heddle

struct HeddleModel : heddle::c_api::ModelParts {
  heddle::c_api::PortList inputs;
  heddle::c_api::PortList outputs;
  heddle::c_api::PortList weights;
  heddle::c_api::PortList states;
  heddle::c_api::PortList initializers;
  std::vector<const char*> warning_pointers;
};
