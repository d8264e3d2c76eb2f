#include "ir/ops/registry.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "ir/ops.h"

namespace heddle::ir {

std::span<const OpDef* const> ops::CoreOps() {
  // clang-format off
  static constexpr std::array kAll = {
      &kNot, &kNeg, &kAbs, &kFloor, &kCeil, &kRound, &kSqrt, &kExp, &kExpm1, &kLog, &kLog1p,
      &kSigmoid, &kErf, &kSin, &kCos, &kTan, &kAsin, &kAcos, &kAtan, &kSinh, &kCosh, &kTanh,
      &kAsinh, &kAcosh, &kAtanh, &kAdd, &kSub, &kMul, &kDiv, &kRem, &kMin, &kMax, &kPow, &kAnd,
      &kOr, &kXor, &kShl, &kShr, &kEq, &kLt, &kLe, &kSelect, &kCast, &kReshape, &kTranspose,
      &kBroadcast, &kSlice, &kSizes, &kIota, &kConcat, &kPad, &kGather, &kGatherElements,
      &kGatherNd, &kReduce, &kArgReduce, &kSoftmax, &kNormalize, &kMatmul, &kConv, &kPool,
      &kConstant, &kCompute, &kFused, &kRequire, &kReadSizes, &kAppend, &kOnDevice, &kDeviceCopy,
      &kCall, &kHostCall, &kStatefulHostCall, &kIf, &kLoop, &kGuard, &kScatter};
  // clang-format on
  return kAll;
}

OpRegistry::OpRegistry() {
  for (const OpDef* op : ops::CoreOps()) ops_.emplace(op->name, op);
}

absl::Status OpRegistry::Add(const OpDef& op) {
  if (!op.define) return Invalid("op \"", op.name, "\" has no definition");
  if (!ops_.emplace(op.name, &op).second) {
    return absl::AlreadyExistsError(absl::StrCat("there is already an op \"", op.name, "\""));
  }
  return absl::OkStatus();
}

const OpDef* OpRegistry::Find(std::string_view name) const {
  const auto it = ops_.find(name);
  return it == ops_.end() ? nullptr : it->second;
}

}  // namespace heddle::ir
