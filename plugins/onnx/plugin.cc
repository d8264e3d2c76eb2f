#include "plugins/onnx/importer.h"
#include "plugins/sdk.h"

namespace {

const heddle::ImporterDef kImporter = {
    .name = "onnx",
    .model_extensions = {".onnx"},
    .import_model =
        [](const std::filesystem::path& path, const heddle::ImportOptions& options) {
          return heddle::onnx_import::ImportModel(path, options.fixed_dims);
        },
    .tensor_extensions = {".pb"},
    .import_tensor = heddle::onnx_import::ImportTensor,
};

}  // namespace

HEDDLE_PLUGIN("onnx", heddle::Entry(kImporter));
