#include "ir/analysis/evaluate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <functional>

#include "absl/status/status_macros.h"
#include "glog/logging.h"
#include "ir/analysis/arithmetic.h"
#include "ir/analysis/rearrangement.h"
#include "ir/expr_walk.h"

namespace heddle::te {
namespace {

using ir::ExprKind;
using ir::Scalar;

struct Array {
  const void* data = nullptr;
  std::vector<int64_t> shape;
};
using Arrays = absl::flat_hash_map<Tensor, Array>;

std::vector<int64_t> Resolve(const Shape& shape, const ir::ExprMap& symbols) {
  std::vector<int64_t> dims;
  for (const Expr& dim : shape) dims.push_back(ir::Substitute(dim, symbols).AsInt().value());
  return dims;
}

// Like And, but `second` reads data only where `first` holds.
Expr AndThen(const Expr& first, const Expr& second) {
  return second.node().touches_data ? If(first, second, ir::Bool(false)) : And(first, second);
}

// Computes one tensor, a batch of elements at a time, so that the cost of interpreting is spread.
// Each subexpression has a register with a lane per element, and a step that fills it.
class Machine {
 public:
  Machine(const Tensor& tensor, const Arrays& arrays, const ir::ExprMap& symbols)
      : arrays_(arrays), dtype_(tensor.dtype()), shape_(Resolve(tensor.shape(), symbols)) {
    for (const Axis& axis : tensor.axes()) axes_.push_back(Bind(axis.var, 0));
    const Expr body = ir::Substitute(tensor.body(), symbols);
    result_ = body.is(ExprKind::kReduce) ? CompileReduction(body) : Compile(body, ir::Bool(true));
  }

  absl::Status Run(void* output) {
    int64_t size = 1;
    for (const int64_t dim : shape_) size *= dim;
    // Packed elements may leave the top of the last byte unused.
    if (BitWidth(dtype_) < 8 && size > 0)
      StoreInt(DType::kU8, output, ByteSize(dtype_, size) - 1, 0);
    std::vector<int64_t> point(shape_.size());
    for (int64_t first = 0; first < size && status_.ok(); first += kBatch) {
      lanes_ = std::min<int64_t>(kBatch, size - first);
      for (size_t lane = 0; lane < lanes_; ++lane) {
        for (size_t i = 0; i < point.size(); ++i) axes_[i]->lanes[lane].i = point[i];
        for (size_t i = point.size(); i-- > 0 && ++point[i] == shape_[i];) point[i] = 0;
      }
      RunLevel(0);
      Store(output, first);
    }
    return status_;
  }

 private:
  static constexpr int kBatch = 256;

  // Level 0 runs once a batch, and level n once per value of the reduction's nth axis. A step is
  // in the deepest level that its operands are.
  struct Register {
    std::array<Scalar, kBatch> lanes = {};
    size_t level = 0;
  };
  using Step = std::function<void()>;

  Register* NewRegister(size_t level) { return &registers_.emplace_back(Register{.level = level}); }
  Register* Bind(const Expr& var, size_t level) {
    return compiled_[{var, ir::Bool(true)}] = NewRegister(level);
  }
  std::span<Scalar> Lanes(Register* r) const { return std::span(r->lanes).first(lanes_); }
  void RunLevel(size_t level) {
    for (const Step& step : levels_[level]) step();
  }

  // Compiles `e` for the lanes where `active` holds. The others read nothing and cannot fail.
  Register* Compile(const Expr& e, Expr active, bool round = true) {
    if (!e.node().touches_data) active = ir::Bool(true);
    if (const auto it = compiled_.find({e, active}); it != compiled_.end()) return it->second;
    std::vector<const Scalar*> operands;
    size_t level = 0;
    const auto use = [&](const Register* r) {
      operands.push_back(r->lanes.data());
      level = std::max(level, r->level);
    };
    for (int i = 0; i < std::ssize(e.operands()); ++i) {
      Expr guard = active;
      if (e.is(ExprKind::kIf) && i > 0) {
        guard = AndThen(active, i == 1 ? e.operand(0) : Not(e.operand(0)));
      }
      use(Compile(e.operand(i), guard, round));
    }
    if (e.is(ExprKind::kRead) || e.is(ExprKind::kFail)) use(Compile(active, ir::Bool(true)));
    Register* result = compiled_[{e, active}] = NewRegister(level);
    if (e.is(ExprKind::kInt) || e.is(ExprKind::kFloat)) {
      result->lanes.fill(std::bit_cast<Scalar>(e.node().payload));
    } else if (e.is(ExprKind::kRead)) {
      levels_[level].emplace_back([=, this, &array = arrays_.at(Tensor::ReadBy(e))] {
        Load(array, e.dtype(), operands, Lanes(result));
      });
    } else if (e.is(ExprKind::kFail)) {
      levels_[level].emplace_back([=, this] {
        if (std::any_of(operands[0], operands[0] + lanes_, [](Scalar s) { return s.i; })) {
          status_.Update(absl::InvalidArgumentError(e.text()));
        }
      });
    } else {
      CHECK(ir::ArithmeticArity(e.kind())) << "cannot evaluate " << ir::ToString(e);
      levels_[level].emplace_back([=, this] {
        ir::Apply(e.kind(), e.operands().back().dtype(), e.dtype(), operands, Lanes(result));
        if (round) ir::Round(e.dtype(), Lanes(result));
      });
    }
    return result;
  }

  Register* CompileReduction(const Expr& reduce) {
    const Reduction reduction = Reduction::Of(reduce);
    const size_t depth = reduction.axes.size();
    levels_.resize(depth + 1);

    std::vector<Register*> state;
    for (size_t i = 0; i < reduction.sources.size(); ++i) {
      Register* start = Compile(reduction.start()[i], ir::Bool(true));
      Register* current = state.emplace_back(Bind(reduction.combiner.lhs[i], depth));
      levels_[0].emplace_back([=] { current->lanes = start->lanes; });
    }

    // Lanes may have different ranges, so each loop runs as long as its longest lane's.
    Expr active = ir::Bool(true);
    std::vector<Step> loops;
    for (size_t level = 1; level <= depth; ++level) {
      const Axis& axis = reduction.axes[level - 1];
      const Expr count = ir::Var("count");
      Register* counter = Bind(count, level);
      Register* extent = Compile(axis.extent, active);
      compiled_[{axis.var, ir::Bool(true)}] = Compile(axis.min + count, active);
      active = AndThen(active, Lt(count, axis.extent));
      loops.emplace_back([=, this] {
        const int64_t longest = std::ranges::max(Lanes(extent), {}, &Scalar::i).i;
        for (int64_t i = 0; i < longest; ++i) {
          std::ranges::fill(Lanes(counter), Scalar{.i = i});
          RunLevel(level);
        }
      });
    }
    active = AndThen(active, reduction.condition);

    // The state is not rounded between steps, which makes long sums more accurate than a kernel's.
    for (size_t i = 0; i < state.size(); ++i) {
      Register* source = Compile(reduction.sources[i], active);
      compiled_[{reduction.combiner.rhs[i], ir::Bool(true)}] = source;
    }
    const Register* counts = Compile(active, ir::Bool(true));
    std::vector<Register*> next;
    for (size_t i = 0; i < state.size(); ++i) {
      const Register* combined = Compile(reduction.combiner.results[i], active, /*round=*/false);
      Register* chosen = next.emplace_back(NewRegister(depth));
      levels_[depth].emplace_back([=, this, previous = state[i]] {
        for (size_t lane = 0; lane < lanes_; ++lane) {
          chosen->lanes[lane] = (counts->lanes[lane].i ? combined : previous)->lanes[lane];
        }
      });
    }
    levels_[depth].emplace_back([=, this] {
      for (size_t i = 0; i < state.size(); ++i)
        std::ranges::copy(Lanes(next[i]), state[i]->lanes.begin());
    });
    for (size_t level = 0; level < depth; ++level) levels_[level].push_back(loops[level]);
    return state[Reduction::ComponentOf(reduce)];
  }

  // `operands` are the indices and then the guard.
  void Load(const Array& array, DType dtype, std::span<const Scalar* const> operands,
            std::span<Scalar> result) {
    std::array<uint64_t, kBatch> positions;
    std::fill_n(positions.begin(), lanes_, 0);
    const Scalar* active = operands.back();
    bool outside = false;
    for (size_t i = 0; i < array.shape.size(); ++i) {
      const uint64_t extent = array.shape[i];
      for (size_t lane = 0; lane < result.size(); ++lane) {
        const uint64_t index = operands[i][lane].i;
        outside |= (index >= extent) & (active[lane].i != 0);
        positions[lane] = positions[lane] * extent + index;
      }
    }
    if (outside)
      return status_.Update(absl::InternalError("a tensor expression reads out of bounds"));
    const auto fill = [&](auto element) {
      for (size_t lane = 0; lane < result.size(); ++lane)
        result[lane] = active[lane].i ? element(static_cast<int64_t>(positions[lane])) : Scalar{};
    };
    const void* data = array.data;
    // The types of large weights are read without a call for each element.
    switch (dtype) {
      case DType::kF32:
        return fill([=](int64_t i) { return Scalar{.f = static_cast<const float*>(data)[i]}; });
      case DType::kI8:
        return fill([=](int64_t i) { return Scalar{.i = static_cast<const int8_t*>(data)[i]}; });
      case DType::kU8:
        return fill([=](int64_t i) { return Scalar{.i = static_cast<const uint8_t*>(data)[i]}; });
      case DType::kU4:
        return fill([=](int64_t i) {
          return Scalar{.i = static_cast<const uint8_t*>(data)[i >> 1] >> (i & 1) * 4 & 15};
        });
      default:
        if (IsFloat(dtype))
          return fill([=](int64_t i) { return Scalar{.f = LoadFloat(dtype, data, i)}; });
        return fill([=](int64_t i) { return Scalar{.i = LoadInt(dtype, data, i)}; });
    }
  }

  void Store(void* output, int64_t position) {
    const bool is_float = IsFloat(dtype_);
    for (const Scalar value : Lanes(result_)) {
      if (dtype_ == DType::kF32) {
        static_cast<float*>(output)[position++] = static_cast<float>(value.f);
      } else if (is_float) {
        StoreFloat(dtype_, output, position++, value.f);
      } else {
        StoreInt(dtype_, output, position++, value.i);
      }
    }
  }

  const Arrays& arrays_;
  DType dtype_;
  std::vector<int64_t> shape_;
  std::deque<Register> registers_;
  absl::flat_hash_map<std::pair<Expr, Expr>, Register*> compiled_;  // By expression and guard.
  std::vector<std::vector<Step>> levels_{1};
  std::vector<Register*> axes_;
  Register* result_ = nullptr;
  size_t lanes_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status Evaluate(const Program& program, std::span<const void* const> inputs,
                      std::span<void* const> outputs, const SymbolValues& symbols) {
  const ir::ExprMap constants(symbols.begin(), symbols.end());
  Arrays arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arrays[program.inputs[i]] = {inputs[i], Resolve(program.inputs[i].shape(), constants)};
  }
  std::vector<heddle::Tensor> intermediates;
  for (const Tensor& compute : Computes(program.outputs)) {
    std::vector<int64_t> shape = Resolve(compute.shape(), constants);
    void* data = nullptr;
    if (const auto it = std::ranges::find(program.outputs, compute); it != program.outputs.end()) {
      data = outputs[it - program.outputs.begin()];
    } else {
      ABSL_ASSIGN_OR_RETURN(heddle::Tensor memory,
                            heddle::Tensor::Allocate(compute.dtype(), shape));
      data = intermediates.emplace_back(std::move(memory)).data();
    }
    if (const std::optional<Rearrangement> moves = Rearrangement::Of(compute)) {
      moves->Copy(static_cast<const std::byte*>(arrays.at(moves->source).data),
                  static_cast<std::byte*>(data));
    } else {
      ABSL_RETURN_IF_ERROR(Machine(compute, arrays, constants).Run(data));
    }
    arrays[compute] = {data, std::move(shape)};
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<heddle::Tensor>> Evaluate(const Program& program,
                                                     std::span<const heddle::Tensor> inputs) {
  std::vector<const void*> input_data;
  for (const heddle::Tensor& input : inputs) input_data.push_back(input.data());
  std::vector<heddle::Tensor> outputs;
  std::vector<void*> output_data;
  for (const Tensor& output : program.outputs) {
    ABSL_ASSIGN_OR_RETURN(heddle::Tensor tensor,
                          heddle::Tensor::Allocate(output.dtype(), Resolve(output.shape(), {})));
    output_data.push_back(outputs.emplace_back(std::move(tensor)).data());
  }
  ABSL_RETURN_IF_ERROR(Evaluate(program, input_data, output_data, {}));
  return outputs;
}

}  // namespace heddle::te
