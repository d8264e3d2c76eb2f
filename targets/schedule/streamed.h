#pragma once

#include "targets/schedule/stream_task.h"

namespace heddle::schedule {

// Schedules a cluster that has a stream. A task takes some rows through the keys, block by block,
// in scratch memory that does not depend on how many there are. It skips the blocks that a mask
// rules out (skipping.h).
//
// A task whose sums are not all finite takes a second pass, by the plain formula. So NaN,
// infinities and rows that are wholly masked come out as they do there.
Nest ScheduleStream(const Cluster& cluster, const StreamOptions& options, PlanBuilder& plan);

}  // namespace heddle::schedule
