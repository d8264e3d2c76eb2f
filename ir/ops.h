// The core ops. A comment gives operands in (), attributes in {} and blocks in []. Axes are never
// negative, and the operands of arithmetic have one element type. Text files name these ops, so
// each keeps its name, its attributes and its meaning for good.

#pragma once

#include "ir/op.h"

namespace heddle::ir::ops {

// Element-wise (ops/elementwise.cc). Operands broadcast as in NumPy, and so does a symbolic
// dimension that turns out to be 1. Each means what its ExprKind does, except that dividing an
// integer by zero fails the run.
extern const OpDef kNot, kNeg, kAbs, kFloor, kCeil, kRound, kSqrt, kExp, kExpm1, kLog, kLog1p,
    kSigmoid, kErf, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh,
    kAtanh;
extern const OpDef kAdd, kSub, kMul, kDiv, kRem, kMin, kMax, kPow, kAnd, kOr, kXor, kShl, kShr, kEq,
    kLt, kLe;
extern const OpDef kSelect;  // (condition, a, b)
extern const OpDef kCast;    // (x) {to: DType}

// Views (ops/view.cc).
extern const OpDef kReshape;    // (x) {shape: Exprs}
extern const OpDef kTranspose;  // (x) {perm: Ints}
extern const OpDef kBroadcast;  // (x) {shape: Exprs}, the result's shape
extern const OpDef kSlice;      // (x) {starts: Exprs, steps: Exprs, shape: Exprs}, one per axis

// Data movement (ops/movement.cc). A negative index counts from the end, and one that is out of
// range fails the run.
extern const OpDef kSizes;           // () {values: Exprs, shape: Ints}, as an i64 tensor
extern const OpDef kIota;            // () {extent: Exprs}, the i64 vector 0, 1, ..., extent[0] - 1
extern const OpDef kConcat;          // (x...) {axis: Int}
extern const OpDef kPad;             // (x, scalar) {before: Exprs, after: Exprs}; negative crops
extern const OpDef kGather;          // (x, indices) {axis: Int}
extern const OpDef kGatherElements;  // (x, indices) {axis: Int}
extern const OpDef kGatherNd;        // (x, indices) {batch_dims: Int}

// (x[rows, width], keys: i64[n], updates[n, width])
// {combiner: "replace" | "add" | "mul" | "min" | "max"} (ops/scatter.cc). Combines each update, in
// order, into the row that its key names, if there is one. Where nothing else needs `x`, that
// happens in place.
extern const OpDef kScatter;

// Reductions (ops/reduction.cc). Reduced axes stay, with extent 1. 16-bit floats accumulate in f32.
extern const OpDef kReduce;     // (x) {combiner: "add" | "mul" | "min" | "max", axes: Ints}
extern const OpDef kArgReduce;  // (x) {combiner: "min" | "max", axis: Int, last: Int}
extern const OpDef kSoftmax;    // (x) {axis: Int, log: Int}
extern const OpDef kNormalize;  // (x) {axes: Ints, epsilon: Float}, to mean 0 and variance 1

// Contractions and windows (ops/contraction.cc). An image is [batch, channels, spatial...], and
// the window attributes {strides: Ints, dilations: Ints, before: Exprs, after: Exprs} have an entry
// per spatial axis. A window starts at every stride at which it fits the padded image.
extern const OpDef kMatmul;  // (a[..., m, k], b[..., k, n]); leading dimensions broadcast
extern const OpDef kConv;    // (x, w[out, in / groups, window...]) {groups: Int}; pads with zeros
extern const OpDef kPool;    // (x) {combiner: "add" | "max", window: Ints}; skips the padding

// Structure (ops/structure.cc).
extern const OpDef kConstant;  // () {value: Tensor}
extern const OpDef kCompute;   // (x...) {te: Te}, any tensor expression
extern const OpDef kFused;     // (x...) [body], one kernel; the body uses only its parameters
// () {condition: Exprs, message: String}. Fails the run unless condition[0] holds.
extern const OpDef kRequire;
// () {choice: String, value: Exprs, assumed: Int, likely_values: Int}. Leaves the run to another
// variant of the model unless value[0] is `assumed`. The attributes are those of runtime::Guard.
extern const OpDef kGuard;
// (x) {symbols: Exprs}. Defines a fresh symbol as each element of an integer or bool tensor, whose
// shape is static. It has no results.
extern const OpDef kReadSizes;
// (x, rows). `concat` along axis 0, done by copying. Where nothing else needs `x`, it grows in
// place.
extern const OpDef kAppend;

// Placement (ops/placement.cc). ir/devices/annotations.h builds and reads these.
//
// (x...) {body: Device, result: Device}. The same tensors, at a place where the planner may copy
// them. `body` is where the operands are and `result` where the results are; either may be open.
extern const OpDef kOnDevice;
// (x) {from: Device, to: Device}. The same tensor on another device. Neither may be unconstrained.
extern const OpDef kDeviceCopy;

// Calls (ops/call.cc). A dimension of `results` may be a fresh symbol, which the call defines.
//
// (x...) {callee: String, results: Types}. Calls a function of the module, perhaps recursively.
extern const OpDef kCall;
// (x...) {function: String, results: Types}. Calls a host function (plugins/host_function.h).
extern const OpDef kHostCall;
// The same, for a function whose results do not follow from its operands, such as a random seed.
extern const OpDef kStatefulHostCall;

// Control flow (ops/control.cc). A dimension that the branches disagree on, or that changes from
// one iteration to the next, is a fresh symbol. `symbols` supplies those of the results, in order.
//
// (condition) {symbols: Exprs} [then, else]. A result has one dtype and rank in both branches. A
// dimension is kept only if the branches have the same expression for it.
extern const OpDef kIf;
// (condition, carried...) {symbols: Exprs} [body]. While the condition holds, runs the body, which
// takes the carried values and returns the next condition and carried values. The results are the
// last carried values. A dimension changes if the body's parameter differs there from the operand.
extern const OpDef kLoop;

}  // namespace heddle::ir::ops
