#pragma once

#include <vector>

#include "frontends/onnx/model.h"

namespace heddle::frontend::onnx_import {

// Puts each node after those whose outputs it or its subgraphs read. The standard demands that, but
// tools that edit graphs often just append their nodes. Nodes that are in order stay as they are,
// and a cycle is left for the converter to report.
void SortTopologically(std::vector<Node>& nodes);

}  // namespace heddle::frontend::onnx_import
