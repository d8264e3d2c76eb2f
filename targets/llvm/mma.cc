#include "targets/llvm/mma.h"

#include <array>
#include <utility>
#include <vector>

#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "targets/llvm/hidden.h"

namespace heddle::cpu {
namespace {

// Arm's dot products can take one lane of a register, while a load that fills all lanes takes up a
// vector pipe. LLVM prefers the latter if it sees the load.
llvm::Value* Splat(llvm::IRBuilder<>& builder, llvm::Value* bytes, int lanes) {
  llvm::Value* word = builder.CreateBitCast(bytes, builder.getInt32Ty());
  if (!builder.GetInsertBlock()->getModule()->getTargetTriple().isAArch64())
    return builder.CreateVectorSplat(lanes, word);
  llvm::Value* vector = builder.CreateInsertElement(
      llvm::FixedVectorType::get(word->getType(), lanes), word, uint64_t{0});
  return builder.CreateShuffleVector(Hidden(builder, vector, "=w,0"), std::vector(lanes, 0));
}

}  // namespace

llvm::Value* EmitMma(llvm::IRBuilder<>& builder, const loop::MatrixUnit& unit, llvm::Value* sums,
                     llvm::Value* a, llvm::Value* b) {
  namespace id = llvm::Intrinsic;
  const id::ID intrinsic = id::lookupIntrinsicID(unit.spelling);
  std::vector<llvm::Type*> overloads;
  if (id::isOverloaded(intrinsic)) {
    llvm::Type* type = b->getType();
    overloads = {sums->getType(),
                 unit.b.dtype == DType::kBF16 ? type->getWithNewType(builder.getBFloatTy()) : type};
  }
  llvm::Function* callee =
      id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(), intrinsic, overloads);

  // A dot product has a word of `a` in each lane.
  llvm::Type* operand = callee->getFunctionType()->params().back();
  if (unit.m == 1) a = Splat(builder, a, unit.n);
  a = builder.CreateBitCast(a, operand);
  b = builder.CreateBitCast(b, operand);
  if (unit.takes_b_first) std::swap(a, b);
  if (unit.accumulates) return builder.CreateCall(callee, {sums, a, b});

  llvm::Value* products = builder.CreateCall(callee, {a, b});
  // LLVM would regroup a run of additions into trees, for which a tile has no registers left. An
  // empty statement of assembly hides each sum from it. Its side effects keep the cells in the
  // schedule's order, too.
  return Hidden(builder, builder.CreateAdd(sums, products), "=v,0", /*has_side_effects=*/true);
}

namespace {

constexpr int kTileRows = 16;
constexpr int kTileRowBytes = 64;

}  // namespace

void Amx::Call(std::string_view intrinsic, llvm::ArrayRef<llvm::Value*> arguments) {
  b_.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(intrinsic), {}, arguments);
}

// This also clears the tiles.
void Amx::Configure() {
  std::array<uint8_t, 64> layout = {/*palette=*/1};
  for (int tile = 0; tile < 8; ++tile) {
    layout[16 + 2 * tile] = kTileRowBytes;
    layout[48 + tile] = kTileRows;
  }
  llvm::Constant* bytes = llvm::ConstantDataArray::get(b_.getContext(), layout);
  Call("llvm.x86.ldtilecfg",
       new llvm::GlobalVariable(*b_.GetInsertBlock()->getModule(), bytes->getType(),
                                /*isConstant=*/true, llvm::GlobalValue::InternalLinkage, bytes));
}

// Each load comes just ahead of its first use, so that products overlap the later ones.
void Amx::Multiply(const loop::MatrixUnit& unit, const Operand& a, const Operand& b) {
  const auto load = [&](int tile, const Operand& operand, llvm::Value* offset) {
    Call("llvm.x86.tileloadd64",
         {b_.getInt8(tile), b_.CreatePtrAdd(operand.first, offset), operand.stride});
  };
  for (int row = 0; row < 2; ++row) {
    load(4 + row, a, b_.CreateMul(a.stride, b_.getInt64(int64_t{row} * kTileRows)));
    for (int column = 0; column < 2; ++column) {
      if (row == 0) load(6 + column, b, b_.getInt64(int64_t{column} * kTileRowBytes));
      Call(unit.spelling,
           {b_.getInt8(2 * row + column), b_.getInt8(4 + row), b_.getInt8(6 + column)});
    }
  }
}

void Amx::Drain(llvm::Value* place) {
  constexpr int64_t kStride = int64_t{2} * kTileRowBytes;
  for (int64_t tile = 0; tile < 4; ++tile) {
    const int64_t offset = tile / 2 * kTileRows * kStride + tile % 2 * kTileRowBytes;
    Call("llvm.x86.tilestored64",
         {b_.getInt8(tile), b_.CreatePtrAdd(place, b_.getInt64(offset)), b_.getInt64(kStride)});
    Call("llvm.x86.tilezero", b_.getInt8(tile));
  }
}

// Tiles that are in use cost 8 KiB at each signal and each switch of threads.
void Amx::Release() { Call("llvm.x86.tilerelease", {}); }

}  // namespace heddle::cpu
