#pragma once

#include "ir/kernel/stage.h"
#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// The schedule that fits any stage: loops, vectorised along the axis where that costs least. This
// covers element-wise work, reductions along rows, and windows such as pooling and depthwise
// convolution. The nest has tasks only if `parallel`.
Nest ScheduleVectorLoops(Stage stage, Workspace& workspace, bool parallel);

}  // namespace heddle::cpu
