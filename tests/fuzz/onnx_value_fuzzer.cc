// A .pb file is refused, or gives a value that survives being written and read again.

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string_view>

#include "frontends/onnx/importer.h"
#include "glog/logging.h"
#include "tests/fuzz/onnx_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using heddle::frontend::onnx_import::ImportValue;
  static const heddle::OnnxFolder kFolder;
  const auto given = kFolder / "given.pb";
  const auto written = kFolder / "written.pb";
  std::ofstream(given) << std::string_view(reinterpret_cast<const char*>(data), size);

  for (const bool sequence : {false, true}) {
    for (const bool optional : {false, true}) {
      const auto value = ImportValue(given, {sequence, optional});
      if (!value.ok()) continue;
      CHECK_EQ(heddle::frontend::onnx_import::ExportValue(*value, written), absl::OkStatus());
      const auto again = ImportValue(written, value->kind);
      CHECK_EQ(again.status(), absl::OkStatus());
      CHECK(again->present == value->present && again->tensors == value->tensors &&
            again->strings.texts() == value->strings.texts());
    }
  }
  return 0;
}
