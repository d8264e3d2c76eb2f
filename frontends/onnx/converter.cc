#include "frontends/onnx/converter.h"

#include "absl/base/no_destructor.h"
#include "glog/logging.h"

namespace heddle::frontend::onnx_import {
namespace {

Converters& Registry() {
  static absl::NoDestructor<Converters> registry;
  return *registry;
}

}  // namespace

Registration::Registration(std::span<const Converter> converters) {
  for (const Converter& converter : converters) {
    CHECK(Registry().emplace(converter.op, &converter).second) << converter.op;
  }
}

const Converters& AllConverters() { return Registry(); }

}  // namespace heddle::frontend::onnx_import
