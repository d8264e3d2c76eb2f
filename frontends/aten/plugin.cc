#include "frontends/aten/importer.h"
#include "plugins/importer.h"
#include "plugins/sdk.h"

namespace {

const heddle::ImporterDef kImporter = {
    .name = "aten",
    .model_extensions = {".aten"},
    .recognizes = heddle::frontend::aten::LooksLikeGraph,
    .import_model = heddle::frontend::aten::ImportGraph,
};

}  // namespace

HEDDLE_PLUGIN("aten", heddle::Entry(kImporter));
