#pragma once

#include <cstdio>
#include <memory>

#include "bindings/onnxruntime/message.h"
#include "heddle/heddle.hpp"

namespace heddle::ort {

// A model may have to compile a variant of itself at any run, so Heddle keeps a source that it was
// given as bytes. That would be a second copy of the weights. A large source therefore waits in a
// temporary file, which has no name and goes when this does.
class CompiledModel {
 public:
  // Unless it `may_use_disk`, nothing is written, nor cached without the option "cache".
  CompiledModel(const Message& source, Options options, bool may_use_disk);

  const Model& get() const { return model_; }

 private:
  Model Compile(const Message& source, Options options, bool may_use_disk);

  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, fclose};
  Model model_;
};

}  // namespace heddle::ort
