#include "targets/llvm/codegen.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "targets/llvm/arithmetic.h"
#include "targets/llvm/codes.h"
#include "targets/llvm/gather.h"
#include "targets/llvm/halves.h"
#include "targets/llvm/interleave.h"
#include "targets/llvm/math.h"
#include "targets/llvm/mma.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using llvm::Value;

// LLVM's loop passes would look into these again and again, and gain nothing.
std::vector<Expr> IntricateSizes(const loop::Function& function) {
  const auto is_intricate = [](const Expr& e) {
    constexpr int kDeepest = 3;
    return ir::IsSizeExpr(e) && e.dtype() == DType::kI64 && e.lanes() == 1 &&
           e.node().depth > kDeepest;
  };
  const std::vector<Expr> roots = loop::Expressions(function.body);
  absl::flat_hash_set<Expr> used(roots.begin(), roots.end());
  std::vector<Expr> sizes;
  for (const Expr& e : ir::PostOrder(roots) | std::views::reverse) {
    if (!used.contains(e)) continue;
    if (is_intricate(e)) {
      sizes.push_back(e);
    } else {
      used.insert(e.operands().begin(), e.operands().end());
    }
  }
  return sizes;
}

// Emits the function that runs a range of tasks. Its parameters are the range, the symbols, some
// sizes that follow from those, and a pointer per buffer, which tells LLVM that the buffers do not
// overlap.
class BodyEmitter {
 public:
  BodyEmitter(const loop::Function& function, const Cpu& cpu, llvm::Module& module)
      : function_(function), cpu_(cpu), module_(module), b_(module.getContext()) {}

  llvm::Function* Emit() {
    std::vector<Expr> params = {ir::Var("begin"), ir::Var("end")};
    params.insert(params.end(), function_.symbols.begin(), function_.symbols.end());
    params.insert(params.end(), sizes_.begin(), sizes_.end());
    std::vector<llvm::Type*> types(params.size(), b_.getInt64Ty());
    params.insert(params.end(), function_.buffers.begin(), function_.buffers.end());
    for (const auto& scratch : function_.scratch) params.push_back(scratch.buffer);
    types.resize(params.size(), b_.getPtrTy());

    llvm::Function* body =
        llvm::Function::Create(llvm::FunctionType::get(b_.getInt32Ty(), types, false),
                               llvm::Function::InternalLinkage, function_.name + "_body", module_);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", body));
    for (llvm::Argument& argument : body->args()) {
      if (argument.getType()->isPointerTy()) argument.addAttr(llvm::Attribute::NoAlias);
      bound_[params[argument.getArgNo()]] = &argument;
    }
    b_.CreateStore(b_.getInt32(0), Local(status_));
    const bool uses_amx = loop::UnitThatHoldsSums(function_.body) != nullptr;
    if (uses_amx) Amx(b_).Configure();
    EmitStmt(loop::For{function_.task, params[0], params[1], function_.body});
    if (uses_amx) Amx(b_).Release();
    b_.CreateRet(Emit(status_));
    return body;
  }

  // Emits the function that the runtime calls, which unpacks its arguments for `body`.
  void EmitEntry(llvm::Function* body) {
    llvm::Type* pointer = b_.getPtrTy();
    llvm::Type* i64 = b_.getInt64Ty();
    llvm::Function* entry = llvm::Function::Create(
        llvm::FunctionType::get(b_.getInt32Ty(), {pointer, pointer, i64, i64, pointer}, false),
        llvm::Function::ExternalLinkage, function_.name, module_);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", entry));
    const auto element = [&](llvm::Type* type, int argument, size_t index) {
      return b_.CreateLoad(type, b_.CreateConstGEP1_64(type, entry->getArg(argument), index));
    };
    values_.clear();
    bound_.clear();
    std::vector<Value*> arguments = {entry->getArg(2), entry->getArg(3)};
    for (size_t i = 0; i < function_.symbols.size(); ++i) {
      arguments.push_back(bound_[function_.symbols[i]] = element(i64, 1, i));
    }
    for (const Expr& size : sizes_) arguments.push_back(Emit(size));
    for (size_t i = 0; i < function_.buffers.size(); ++i)
      arguments.push_back(element(pointer, 0, i));
    for (size_t i = 0; i < function_.scratch.size(); ++i) {
      arguments.push_back(b_.CreatePtrAdd(entry->getArg(4), Emit(function_.ScratchOffset(i))));
    }
    b_.CreateRet(b_.CreateCall(body, arguments));
  }

 private:
  llvm::Type* TypeOf(const Expr& e) { return cpu::TypeOf(b_.getContext(), e.dtype(), e.lanes()); }
  // In memory, a bool is a byte.
  llvm::Type* StoredType(DType dtype, int lanes = 1) {
    return cpu::TypeOf(b_.getContext(), dtype == DType::kBool ? DType::kU8 : dtype, lanes);
  }
  static llvm::Align AlignOf(DType dtype) { return llvm::Align(ByteSize(dtype, 1)); }

  llvm::BasicBlock* NewBlock(const char* name) {
    return llvm::BasicBlock::Create(b_.getContext(), name, b_.GetInsertBlock()->getParent());
  }

  // The stack slot of an assigned variable, which LLVM promotes to a register.
  Value* Local(const Expr& var) {
    Value*& slot = locals_[var];
    if (!slot) {
      llvm::BasicBlock& entry = b_.GetInsertBlock()->getParent()->getEntryBlock();
      slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(TypeOf(var));
    }
    return slot;
  }

  Value* Zeros(DType dtype, int64_t count) {
    llvm::GlobalVariable*& zeros = zeros_[ByteSize(dtype, count)];
    if (!zeros) {
      llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), ByteSize(dtype, count));
      // Were it constant, LLVM could turn a choice of addresses into a branch around the load.
      zeros = new llvm::GlobalVariable(module_, type, /*isConstant=*/false,
                                       llvm::GlobalValue::InternalLinkage,
                                       llvm::Constant::getNullValue(type), "zeros");
      zeros->setAlignment(llvm::Align(64));
    }
    return zeros;
  }

  Value* Address(const Expr& buffer, const Expr& index) {
    return b_.CreateGEP(StoredType(buffer.dtype()), bound_.at(buffer), Emit(index));
  }

  void EmitBlock(const loop::Stmts& block) {
    for (std::span rest = block; !rest.empty();) {
      values_.clear();  // The last statement may have changed a variable or a buffer.
      if (const size_t woven = CountWovenStores(rest)) {
        EmitWoven(rest.first(woven));
        rest = rest.subspan(woven);
        continue;
      }
      const Interleaved together = Interleave(rest);
      for (const Expr& e : together.order) Emit(e);
      for (const loop::Stmt& stmt : rest.first(together.statements))
        std::visit([&](const auto& node) { EmitStmt(node); }, stmt.node);
      rest = rest.subspan(together.statements);
    }
    values_.clear();
  }

  void EmitStmt(const loop::For& stmt) {
    Value* begin = Emit(stmt.begin);
    Value* end = Emit(stmt.end);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* body = NewBlock("loop");
    llvm::BasicBlock* after = NewBlock("after");
    b_.CreateCondBr(b_.CreateICmpSLT(begin, end), body, after);
    b_.SetInsertPoint(body);
    llvm::PHINode* var = b_.CreatePHI(b_.getInt64Ty(), 2, stmt.var.text());
    var->addIncoming(begin, before);
    bound_[stmt.var] = var;
    const Expr outer = std::exchange(innermost_, stmt.var);
    EmitBlock(stmt.body);
    innermost_ = outer;
    Value* next = b_.CreateNSWAdd(var, b_.getInt64(1));
    var->addIncoming(next, b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpNE(next, end), body, after);
    b_.SetInsertPoint(after);
    bound_.erase(stmt.var);
  }

  void EmitStmt(const loop::If& stmt) {
    llvm::BasicBlock* then = NewBlock("then");
    llvm::BasicBlock* otherwise = NewBlock("else");
    llvm::BasicBlock* after = NewBlock("after");
    b_.CreateCondBr(Emit(stmt.condition), then, otherwise);
    for (const auto& [start, block] :
         {std::pair{then, &stmt.then}, std::pair{otherwise, &stmt.otherwise}}) {
      b_.SetInsertPoint(start);
      EmitBlock(*block);
      b_.CreateBr(after);
    }
    b_.SetInsertPoint(after);
  }

  void EmitStmt(const loop::Let& stmt) {
    Value* value = Emit(stmt.value);
    bound_[stmt.var] = value;
  }

  static void EmitStmt(const loop::Barrier&) { LOG(FATAL) << "a CPU kernel has no barriers"; }
  static void EmitStmt(const loop::Shuffle&) { LOG(FATAL) << "a CPU kernel has no warps"; }

  void EmitStmt(const loop::Assign& stmt) {
    std::vector<Value*> values;
    values.reserve(stmt.values.size());
    for (const Expr& value : stmt.values) values.push_back(Emit(value));
    for (size_t i = 0; i < values.size(); ++i) b_.CreateStore(values[i], Local(stmt.vars[i]));
  }

  Value* AddressOf(const Expr& place) { return Address(place.operand(0), place.operand(1)); }

  void EmitStmt(const loop::Async& stmt) {
    CHECK_EQ(stmt.kind, loop::Async::kDrainSums);
    Amx(b_).Drain(AddressOf(stmt.operands[0]));
  }

  void EmitStmt(const loop::Mma& stmt) {
    if (stmt.unit->holds_sums) {
      const auto operand = [&](const std::vector<Expr>& parts) {
        return Amx::Operand{AddressOf(parts[0]), Emit(parts[1] * ByteSize(parts[0].dtype(), 1))};
      };
      const Amx::Operand a = operand(stmt.a);
      return Amx(b_).Multiply(*stmt.unit, a, operand(stmt.b));
    }
    CHECK(stmt.sums.size() == 1 && stmt.b.size() == 1);
    Value* sums = Emit(stmt.sums[0]);
    std::vector<Value*> runs;
    for (const Expr& run : stmt.a) runs.push_back(Emit(run));
    Value* a = runs.size() == 1 ? runs[0] : llvm::concatenateVectors(b_, runs);
    b_.CreateStore(EmitMma(b_, *stmt.unit, sums, a, Emit(stmt.b[0])), Local(stmt.sums[0]));
  }

  static bool IsDense(const Expr& index) {
    return index.lanes() == 1 || (index.is(ExprKind::kRamp) && index.operand(1) == 1);
  }
  static const Expr& First(const Expr& index) {
    return index.lanes() == 1 ? index : index.operand(0);
  }
  // The address of one lane of a ramp.
  Value* LaneAddress(const Expr& buffer, const Expr& ramp, int lane) {
    return b_.CreateGEP(StoredType(buffer.dtype()), Address(buffer, ramp.operand(0)),
                        Emit(ramp.operand(1) * lane));
  }

  void EmitStmt(const loop::Store& stmt) {
    const auto& [buffer, index, stored, predicate] = stmt;
    const llvm::Align align = AlignOf(buffer.dtype());
    Value* value = b_.CreateZExt(Emit(stored), StoredType(buffer.dtype(), index.lanes()));
    if (predicate != ir::Bool(true) && IsDense(index)) {
      b_.CreateMaskedStore(value, Address(buffer, First(index)), align, Emit(predicate));
    } else if (IsDense(index)) {
      b_.CreateAlignedStore(value, Address(buffer, First(index)), align);
    } else if (predicate == ir::Bool(true) && index.is(ExprKind::kRamp)) {
      for (int lane = 0; lane < index.lanes(); ++lane) {
        b_.CreateAlignedStore(b_.CreateExtractElement(value, lane),
                              LaneAddress(buffer, index, lane), align);
      }
    } else {
      b_.CreateMaskedScatter(value, Address(buffer, index), align,
                             Emit(Broadcast(predicate, index.lanes())));
    }
  }

  void EmitWoven(std::span<const loop::Stmt> stores) {
    const auto& [buffer, index, first, predicate] = std::get<loop::Store>(stores[0].node);
    std::vector<Value*> values;
    for (const loop::Stmt& store : stores) {
      values.push_back(b_.CreateZExt(Emit(std::get<loop::Store>(store.node).value),
                                     StoredType(buffer.dtype(), index.lanes())));
    }
    b_.CreateAlignedStore(
        b_.CreateShuffleVector(llvm::concatenateVectors(b_, values),
                               llvm::createInterleaveMask(index.lanes(), values.size())),
        Address(buffer, First(index)), AlignOf(buffer.dtype()));
  }

  void EmitStmt(const loop::View& stmt) {
    Value* valid = Emit(stmt.valid);
    bound_[stmt.view] = b_.CreateSelect(valid, Address(stmt.buffer, stmt.offset),
                                        Zeros(stmt.view.dtype(), stmt.extent));
  }

  void EmitStmt(const loop::Prefetch& stmt) {
    Value* write = b_.getInt32(stmt.for_store);
    Value* second_level = b_.getInt32(2);
    Value* data = b_.getInt32(1);
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {Address(stmt.buffer, stmt.index), write, second_level, data});
  }

  Value* EmitLoad(const Expr& load) {
    const Expr& buffer = load.operand(0);
    const Expr& index = load.operand(1);
    const Expr& predicate =
        load.operand(2).is(ExprKind::kBroadcast) ? load.operand(2).operand(0) : load.operand(2);
    llvm::Type* type = StoredType(load.dtype(), load.lanes());
    const llvm::Align align = AlignOf(load.dtype());
    Value* zero = llvm::Constant::getNullValue(type);
    if (IsDense(index)) {
      Value* address = Address(buffer, First(index));
      if (predicate.lanes() > 1) return EmitMaskedLoad(b_, cpu_, type, address, Emit(predicate));
      if (predicate != ir::Bool(true))
        address = b_.CreateSelect(Emit(predicate), address, Zeros(load.dtype(), load.lanes()));
      return b_.CreateAlignedLoad(type, address, align);
    }
    auto* vector_type = llvm::cast<llvm::FixedVectorType>(type);
    const int64_t stride = index.is(ExprKind::kRamp) ? index.operand(1).AsInt().value_or(0) : 0;
    const bool is_masked = predicate != ir::Bool(true);
    if (stride != 0 && stride >= -Machine::kLongestShuffledStride &&
        stride <= Machine::kLongestShuffledStride && (!is_masked || BitWidth(load.dtype()) >= 32)) {
      return EmitStridedLoad(b_, cpu_, vector_type, Address(buffer, First(index)),
                             static_cast<int>(stride),
                             is_masked ? Emit(Broadcast(predicate, load.lanes())) : nullptr);
    }
    if (Value* near = EmitIfNear(load, vector_type)) return near;
    if (is_masked || !index.is(ExprKind::kRamp)) {
      return b_.CreateMaskedGather(type, Address(buffer, index), align,
                                   Emit(Broadcast(predicate, load.lanes())), zero);
    }
    Value* vector = zero;
    for (int lane = 0; lane < load.lanes(); ++lane) {
      Value* element =
          b_.CreateAlignedLoad(type->getScalarType(), LaneAddress(buffer, index, lane), align);
      vector = b_.CreateInsertElement(vector, element, lane);
    }
    return vector;
  }

  // Returns null unless the innermost loop moves all of a gather's lanes alike.
  Value* EmitIfNear(const Expr& load, llvm::FixedVectorType* type) {
    const Expr& index = load.operand(1);
    if (!index.is(ExprKind::kAdd) || !CanPermute(cpu_, *type)) return nullptr;
    const bool is_first = index.operand(0).is(ExprKind::kBroadcast);
    const Expr& base = index.operand(is_first ? 0 : 1);
    const Expr& offsets = index.operand(is_first ? 1 : 0);
    Expr mask = ir::Bool(true);
    Expr needed = ir::Bool(true);
    for (const Expr& test : Conjuncts(load.operand(2))) {
      const Expr& scalar = test.is(ExprKind::kBroadcast) ? test.operand(0) : test;
      Expr& all = scalar.lanes() == 1 ? needed : mask;
      all = And(all, scalar);
    }
    if (!base.is(ExprKind::kBroadcast) || !Contains(base, innermost_) ||
        Contains(offsets, innermost_) || Contains(mask, innermost_))
      return nullptr;
    const std::array values = {Address(load.operand(0), base.operand(0)), Emit(offsets),
                               Emit(Broadcast(mask, load.lanes())), Emit(needed)};
    return EmitNearGather(b_, type, values[0], values[1], values[2], values[3]);
  }

  // Does `e` the slow way, out of line, in the rare lanes for which its expansion does not hold.
  Value* EmitExpansion(const Expr& e, const Expansion& expansion) {
    Value* quick = Emit(expansion.value);
    if (expansion.holds == ir::Bool(true)) return quick;
    Value* holds = Emit(Broadcast(expansion.holds, e.lanes()));
    const std::vector<Value*> operands = EmitOperands(e);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* rare = NewBlock("rare");
    llvm::BasicBlock* after = NewBlock("after");
    b_.CreateCondBr(e.lanes() == 1 ? holds : b_.CreateAndReduce(holds), after, rare,
                    llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights());
    b_.SetInsertPoint(rare);
    Value* mended = b_.CreateSelect(holds, quick, b_.CreateCall(SlowFunction(e), operands));
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
    llvm::PHINode* result = b_.CreatePHI(quick->getType(), 2);
    result->addIncoming(quick, before);
    result->addIncoming(mended, rare);
    return result;
  }

  llvm::Function* SlowFunction(const Expr& e) {
    const std::string name = absl::StrCat(Name(e.kind()), ".", Name(e.dtype()), "x", e.lanes());
    if (llvm::Function* known = module_.getFunction(name)) return known;
    llvm::Function* function = llvm::Function::Create(
        llvm::FunctionType::get(TypeOf(e), std::vector(e.operands().size(), TypeOf(e)), false),
        llvm::Function::InternalLinkage, name, module_);
    function->setDoesNotAccessMemory();
    function->setWillReturn();
    llvm::IRBuilder<> b(llvm::BasicBlock::Create(b_.getContext(), "entry", function));
    std::vector<Value*> arguments;
    for (llvm::Argument& argument : function->args()) arguments.push_back(&argument);
    b.CreateRet(EmitArithmetic(b, e, arguments));
    return function;
  }

  std::vector<Value*> EmitOperands(const Expr& e) {
    std::vector<Value*> operands;
    for (const Expr& operand : e.operands()) operands.push_back(Emit(operand));
    return operands;
  }

  Value* EmitFailure(const Expr& fail) {
    const auto code =
        std::ranges::find(function_.failures, fail.text()) - function_.failures.begin() + 1;
    Value* status = b_.CreateLoad(b_.getInt32Ty(), Local(status_));
    // The first failure is the cause, and any later one may only be its effect.
    Value* is_first = b_.CreateAnd(Emit(fail.operand(0)), b_.CreateIsNull(status));
    b_.CreateStore(b_.CreateSelect(is_first, b_.getInt32(code), status), Local(status_));
    return llvm::Constant::getNullValue(TypeOf(fail));
  }

  Value* Emit(const Expr& e) {
    if (const auto it = values_.find(e); it != values_.end()) return it->second;
    Value* value = Build(e);
    return values_[e] = value;
  }

  Value* Build(const Expr& e) {
    if (const auto it = bound_.find(e); it != bound_.end()) return it->second;
    switch (e.kind()) {
      case ExprKind::kInt:
        return llvm::ConstantInt::get(TypeOf(e), *e.AsInt(), IsSigned(e.dtype()));
      case ExprKind::kFloat:
        if (IsHalf(e.dtype())) {
          uint16_t code = 0;
          StoreFloat(e.dtype(), &code, 0, *e.AsFloat());
          return b_.getInt16(code);
        }
        return llvm::ConstantFP::get(TypeOf(e), *e.AsFloat());
      case ExprKind::kSymbol:
      case ExprKind::kVar:
        CHECK(locals_.contains(e)) << e.text() << " has no value in " << function_.name;
        return b_.CreateLoad(TypeOf(e), Local(e));
      case ExprKind::kLoad:
        return e.dtype() == DType::kBool ? b_.CreateIsNotNull(EmitLoad(e)) : EmitLoad(e);
      case ExprKind::kFail:
        return EmitFailure(e);
      case ExprKind::kBroadcast:
        return b_.CreateVectorSplat(e.lanes(), Emit(e.operand(0)));
      case ExprKind::kRamp: {
        Value* steps =
            b_.CreateMul(b_.CreateStepVector(TypeOf(e)), Emit(Broadcast(e.operand(1), e.lanes())));
        return b_.CreateAdd(steps, Emit(Broadcast(e.operand(0), e.lanes())));
      }
      case ExprKind::kLanes: {
        std::vector<int> lanes(e.lanes());
        std::iota(lanes.begin(), lanes.end(), e.node().payload);
        Value* vector = Emit(e.operand(0));
        return e.lanes() == 1 ? b_.CreateExtractElement(vector, lanes[0])
                              : b_.CreateShuffleVector(vector, lanes);
      }
      case ExprKind::kZip: {
        Value* a = Emit(e.operand(0));
        std::vector<int> lanes;
        for (int lane = 0; lane < e.lanes(); ++lane) {
          const auto [operand, source] = loop::SourceInZip(e, lane);
          lanes.push_back(operand * e.lanes() + source);
        }
        return b_.CreateShuffleVector(a, Emit(e.operand(1)), lanes);
      }
      case ExprKind::kAny:
        return b_.CreateOrReduce(Emit(e.operand(0)));
      default:
        break;
    }
    if (const std::optional<Expr> wide = ExpandHalves(e, cpu_.Has("f16c") || cpu_.Has("neon")))
      return Emit(*wide);
    if (e.dtype() == DType::kU8 && e.lanes() == 8 && cpu_.Has("avx2") && !cpu_.Has("avx512f")) {
      if (const std::optional<Rounding> rounding = Rounding::Of(e))
        return EmitPackedCodes(b_, Emit(rounding->x), static_cast<int>(rounding->zero));
    }
    if (const std::optional<Expr> code = ExpandCodes(e)) return Emit(*code);
    if (const std::optional<Expansion> expansion = ExpandMath(e))
      return EmitExpansion(e, *expansion);
    return EmitArithmetic(b_, e, EmitOperands(e));
  }

  const loop::Function& function_;
  const Cpu& cpu_;
  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  const std::vector<Expr> sizes_ = IntricateSizes(function_);
  Expr status_ = ir::Var("status", DType::kI32);
  Expr innermost_;                            // The variable of the loop that is being emitted.
  absl::flat_hash_map<Expr, Value*> bound_;   // Variables that never change.
  absl::flat_hash_map<Expr, Value*> locals_;  // Assigned variables.
  absl::flat_hash_map<Expr, Value*> values_;  // What the current statement has computed.
  absl::flat_hash_map<int64_t, llvm::GlobalVariable*> zeros_;  // By size in bytes.
};

}  // namespace

void EmitFunction(const loop::Function& function, const Cpu& cpu, llvm::Module& module) {
  BodyEmitter emitter(function, cpu, module);
  emitter.EmitEntry(emitter.Emit());
}

}  // namespace heddle::cpu
