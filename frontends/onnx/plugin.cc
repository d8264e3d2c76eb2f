#include "frontends/onnx/importer.h"
#include "plugins/importer.h"
#include "plugins/sdk.h"

namespace {

const heddle::ImporterDef kImporter = {
    .name = "onnx",
    .model_extensions = {".onnx"},
    .recognizes = heddle::frontend::onnx_import::LooksLikeModel,
    .import_model = heddle::frontend::onnx_import::ImportModel,
    .tensor_extensions = {".pb"},
    .import_value = heddle::frontend::onnx_import::ImportValue,
    .export_value = heddle::frontend::onnx_import::ExportValue,
};

}  // namespace

HEDDLE_PLUGIN("onnx", heddle::Entry(kImporter));
