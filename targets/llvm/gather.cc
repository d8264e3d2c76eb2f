#include "targets/llvm/gather.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "llvm/IR/IntrinsicsX86.h"
#include "targets/llvm/hidden.h"

namespace heddle::cpu {
namespace {

using llvm::Value;

// Beyond so many vectors of memory, a gather is as quick.
constexpr int kWidestWindow = 3;

llvm::Align AlignOf(const llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }

Value* Permute(llvm::IRBuilder<>& b, Value* vector, Value* places) {
  const auto* type = llvm::cast<llvm::FixedVectorType>(places->getType());
  const auto intrinsic = type->getNumElements() == 8 ? llvm::Intrinsic::x86_avx2_permd
                                                     : llvm::Intrinsic::x86_avx512_permvar_si_512;
  return b.CreateBitCast(
      b.CreateIntrinsic(intrinsic, {b.CreateBitCast(vector, places->getType()), places}),
      vector->getType());
}

// Where no instruction can mask a load, that takes a branch for each lane. So this first tests
// whether all are wanted.
Value* EmitMostlyWholeLoad(llvm::IRBuilder<>& b, llvm::Type* type, Value* first, Value* mask) {
  const auto block = [&](const char* name) {
    return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
  };
  llvm::BasicBlock* whole = block("whole");
  llvm::BasicBlock* partial = block("partial");
  llvm::BasicBlock* after = block("after");
  b.CreateCondBr(b.CreateAndReduce(mask), whole, partial);
  b.SetInsertPoint(after);
  llvm::PHINode* result = b.CreatePHI(type, 2);
  b.SetInsertPoint(whole);
  result->addIncoming(b.CreateAlignedLoad(type, first, AlignOf(type)), whole);
  b.CreateBr(after);
  b.SetInsertPoint(partial);
  result->addIncoming(
      b.CreateMaskedLoad(type, first, AlignOf(type), mask, llvm::Constant::getNullValue(type)),
      partial);
  b.CreateBr(after);
  b.SetInsertPoint(after);
  return result;
}

}  // namespace

Value* EmitMaskedLoad(llvm::IRBuilder<>& b, const Cpu& cpu, llvm::Type* type, Value* first,
                      Value* mask) {
  if (!llvm::isa<llvm::Constant>(mask)) {
    if (!cpu.Has(type->getScalarSizeInBits() < 32 ? "avx512bw" : "avx"))
      return EmitMostlyWholeLoad(b, type, first, mask);
    // LLVM splits a load that is too wide for AVX. If it then finds that one part's mask is all
    // false, it may load the whole of that part.
    if (!cpu.Has("avx512f") && type->getPrimitiveSizeInBits() > 256) {
      llvm::Type* bits = b.getIntNTy(mask->getType()->getPrimitiveSizeInBits());
      Value* word = Hidden(b, b.CreateZExt(b.CreateBitCast(mask, bits), b.getInt64Ty()), "=r,0");
      mask = b.CreateBitCast(b.CreateTrunc(word, bits), mask->getType());
    }
  }
  return b.CreateMaskedLoad(type, first, AlignOf(type), mask, llvm::Constant::getNullValue(type));
}

Value* EmitStridedLoad(llvm::IRBuilder<>& b, const Cpu& cpu, llvm::FixedVectorType* type,
                       Value* first, int stride, Value* mask) {
  const int lanes = static_cast<int>(type->getNumElements());
  const int lowest = std::min(stride * (lanes - 1), 0);
  const int span = std::abs(stride) * (lanes - 1) + 1;
  Value* result = llvm::Constant::getNullValue(type);
  for (int done = 0; done < span; done += lanes) {
    const int start =
        lowest + std::min(done, span - lanes);  // The last part ends at the last lane.
    std::vector<int> owners(lanes);             // By place in this part: its lane, if it has one.
    std::vector<llvm::Constant*> is_owned(lanes, b.getFalse());
    std::vector<int> sources(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = lane * stride - start;
      const bool is_here = lane * stride - lowest >= done && place < lanes;
      if (is_here) std::tie(owners[place], is_owned[place]) = std::pair(lane, b.getTrue());
      sources[lane] = is_here ? lanes + place : lane;
    }
    Value* address = b.CreateGEP(type->getElementType(), first, b.getInt64(start));
    // Shuffling in a vector of falses would be shorter, but LLVM makes most of that poison, and on
    // AVX2 can then drop the whole mask.
    Value* part = mask ? EmitMaskedLoad(b, cpu, type, address,
                                        b.CreateAnd(b.CreateShuffleVector(mask, owners),
                                                    llvm::ConstantVector::get(is_owned)))
                       : b.CreateAlignedLoad(type, address, AlignOf(type));
    result = b.CreateShuffleVector(result, part, sources);
  }
  return result;
}

bool CanPermute(const Cpu& cpu, const llvm::FixedVectorType& type) {
  return type.getScalarSizeInBits() == 32 &&
         (type.getNumElements() == 8 ? cpu.Has("avx2")
                                     : type.getNumElements() == 16 && cpu.Has("avx512f"));
}

Value* EmitNearGather(llvm::IRBuilder<>& b, llvm::FixedVectorType* type, Value* base,
                      Value* offsets, Value* mask, Value* needed) {
  const unsigned lanes = type->getNumElements();
  llvm::Type* element = type->getElementType();
  llvm::Type* words = type->getWithNewType(b.getInt32Ty());
  Value* zero = llvm::Constant::getNullValue(type);
  const auto splat = [&](Value* scalar) { return b.CreateVectorSplat(lanes, scalar); };
  const auto ignoring_masked = [&](Value* neutral) {
    return b.CreateSelect(mask, offsets, splat(neutral));
  };
  Value* lowest = b.CreateIntMinReduce(ignoring_masked(b.getInt64(INT64_MAX)), /*IsSigned=*/true);
  Value* span =
      b.CreateSub(b.CreateIntMaxReduce(ignoring_masked(lowest), /*IsSigned=*/true), lowest);
  Value* places = b.CreateTrunc(b.CreateSub(offsets, splat(lowest)), words);
  Value* last = b.CreateSelect(b.CreateAnd(b.CreateOrReduce(mask), needed),
                               b.CreateTrunc(span, b.getInt32Ty()), b.getInt32(-1));
  Value* window = b.CreateGEP(element, base, lowest);
  Value* counts = b.CreateAnd(mask, splat(needed));

  const auto block = [&](const char* name) {
    return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
  };
  llvm::BasicBlock* after = block("gathered");
  llvm::PHINode* result = llvm::IRBuilder<>(after).CreatePHI(type, 3);
  const auto give = [&](Value* value) {
    result->addIncoming(value, b.GetInsertBlock());
    b.CreateBr(after);
  };
  for (const int parts : {1, kWidestWindow}) {
    llvm::BasicBlock* near = block("near");
    llvm::BasicBlock* further = block("further");
    b.CreateCondBr(b.CreateICmpULT(span, b.getInt64(uint64_t{lanes} * parts)), near, further);
    b.SetInsertPoint(near);
    Value* value = nullptr;
    for (unsigned start = 0; start < parts * lanes; start += lanes) {
      Value* from = llvm::ConstantInt::get(words, start);
      Value* inside = b.CreateICmpSLE(b.CreateAdd(b.CreateStepVector(words), from), splat(last));
      Value* part = Permute(b,
                            b.CreateMaskedLoad(type, b.CreateConstGEP1_64(element, window, start),
                                               AlignOf(type), inside, zero),
                            places);
      value = value ? b.CreateSelect(b.CreateICmpULT(places, from), value, part) : part;
    }
    give(b.CreateSelect(mask, value, zero));
    b.SetInsertPoint(further);
  }
  give(
      b.CreateMaskedGather(type, b.CreateGEP(element, base, offsets), AlignOf(type), counts, zero));
  b.SetInsertPoint(after);
  return result;
}

}  // namespace heddle::cpu
