// A simple model of time, from which a target can give its estimates (plugins/target.h).
//
// This header has the promise of plugins/sdk.h. The figures may differ in each release.

#pragma once

#include <cstdint>

#include "ir/device.h"
#include "ir/te.h"

namespace heddle {

// A kernel is bound either by arithmetic or by memory. The rates are sustained ones, not peaks.
struct Roofline {
  double operations_per_second = 0;
  double bytes_per_second = 0;
  double launch_seconds = 0;

  double Seconds(const te::Program& program) const;
};

// A TargetDef::estimate_copy for a device on a PCI Express bus.
double BusCopySeconds(const ir::Target& target, int64_t bytes);

// Whether `program` reads, computes or stores a value of this type.
bool UsesType(const te::Program& program, DType dtype);

}  // namespace heddle
