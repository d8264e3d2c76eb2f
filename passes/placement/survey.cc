#include "passes/placement/survey.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/devices/config.h"
#include "ir/devices/host_reads.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"
#include "plugins/target.h"

namespace heddle::placement {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;
using Kind = Site::Kind;
using Times = std::vector<std::optional<Nanoseconds>>;

// How often a loop is taken to repeat.
constexpr double kTypicalIterations = 16;
// These keep the sums over a whole model from overflowing.
constexpr double kMostSeconds = 1e3;
constexpr int64_t kMostBytes = int64_t{1} << 44;

// For a target that gives no estimates.
constexpr double kUnknownLatency = 10e-6;
constexpr double kUnknownIterationsPerSecond = 50e9;
constexpr double kUnknownBytesPerSecond = 10e9;

absl::StatusOr<double> KernelSeconds(const AvailableDevice& on, const te::Program& program) {
  if (on.backend->estimate_kernel) return on.backend->estimate_kernel(*on.device.target, program);
  double seconds = kUnknownLatency;
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    seconds +=
        static_cast<double>(ir::Estimate(te::Iterations(compute))) / kUnknownIterationsPerSecond;
  }
  return seconds;
}

double TransferSeconds(const AvailableDevice& to, int64_t bytes) {
  if (to.device.type == ir::kCpuType) return 0;
  if (to.backend->estimate_copy) return to.backend->estimate_copy(*to.device.target, bytes);
  return kUnknownLatency + static_cast<double>(bytes) / kUnknownBytesPerSecond;
}

// How much of its time as a kernel of its own `node` is likely to cost. A view fuses into what
// reads it, and element-wise work into what computes its operand, where it needs no launch and no
// memory.
double ShareAfterFusion(const Node& node) {
  constexpr double kArithmeticShare = 0.1;
  if (node.op->fusion == ir::FusionKind::kView) return 0;
  const auto is_computed = [&](const Value* operand) {
    return operand->node && ir::IsLowerable(*operand->node) &&
           operand->type.shape == node.result()->type.shape;
  };
  const bool fuses = node.op->fusion == ir::FusionKind::kElementwise &&
                     std::ranges::any_of(node.operands, is_computed);
  return fuses ? kArithmeticShare : 1;
}

// The first device that any of `values` records.
ir::VirtualDevice PinOf(std::span<Value* const> values) {
  for (const Value* value : values) {
    if (!value->device.unconstrained()) return value->device;
  }
  return {};
}

class Surveyor {
 public:
  Surveyor(ir::Module& module, const PassContext& context)
      : module_(module), devices_(context.devices), placement_(context.placement) {
    for (const AvailableDevice& device : devices_) {
      if (device.device.type == ir::kCpuType) survey_.cpu = problem_.device_count();
      problem_.capacity.push_back(device.memory_bytes.value_or(kUnlimited));
    }
    CHECK(devices_.at(survey_.cpu).device.type == ir::kCpuType);
  }

  absl::StatusOr<Survey> Run() && {
    for (ir::Function& function : module_.functions) {
      const bool is_entry = &function == &module_.functions.front();
      host_arithmetic_ = ir::HostArithmetic(function.body);
      for (size_t i = 0; const auto& param : function.body.params) {
        if (!is_entry) {
          ABSL_RETURN_IF_ERROR(AddSlot(nullptr, {param.get()}, {}));
          continue;
        }
        survey_.inputs.push_back(TensorOf(param.get()));
        if (!function.inputs[i++].initial) Define(param.get(), AddHostTask({}));
      }
      ABSL_RETURN_IF_ERROR(AddBlock(function.body));
      if (is_entry) AddHostTask(function.body.results);
    }
    for (const auto& [param, argument] : arguments_) {
      const int task = *problem_.tensors[TensorOf(param)].producer;
      problem_.tasks[task].tensors.push_back(TensorOf(argument));
    }
    return std::move(survey_);
  }

 private:
  Nanoseconds InTotal(double seconds) const {
    return std::llround(std::min(seconds * repeats_, kMostSeconds) * 1e9);
  }

  // A value that no task defines is a weight.
  int TensorOf(const Value* value) {
    const auto [it, fresh] = tensors_.try_emplace(value, problem_.tensors.size());
    if (fresh) {
      problem_.tensors.push_back({std::min(ir::Estimate(value->type.bytes()), kMostBytes)});
    }
    return it->second;
  }

  void Define(const Value* value, int task) {
    const int id = TensorOf(value);
    problem_.tasks[task].tensors.push_back(id);
    Problem::Tensor& tensor = problem_.tensors[id];
    tensor.producer = task;
    for (const AvailableDevice& device : devices_) {
      tensor.transfer.push_back(InTotal(TransferSeconds(device, tensor.bytes)));
    }
  }

  int AddTask(Site site, Times times, std::span<Value* const> reads) {
    Problem::Task task = {std::move(times)};
    for (const Value* value : reads) task.tensors.push_back(TensorOf(value));
    problem_.tasks.push_back(std::move(task));
    survey_.sites.push_back(std::move(site));
    return static_cast<int>(problem_.tasks.size()) - 1;
  }

  Times Only(int device) const {
    Times times(devices_.size());
    times[device] = 0;
    return times;
  }

  int AddHostTask(std::span<Value* const> reads, Site site = {}) {
    return AddTask(std::move(site), Only(survey_.cpu), reads);
  }

  // The devices that agree with `pin`, each at no cost.
  absl::StatusOr<Times> Matching(const ir::VirtualDevice& pin, const Node* node) const {
    Times times(devices_.size());
    for (size_t i = 0; i < devices_.size(); ++i) {
      if (ir::Join(devices_[i].device, pin)) times[i] = 0;
    }
    if (std::ranges::max(times)) return times;
    return absl::InvalidArgumentError(
        absl::StrCat(node ? Describe(*node) : "a parameter", " is pinned to ", ToString(pin),
                     ", but no target is for that device. Add one with --target."));
  }

  // Defines the first of `values`, all of which share one device.
  absl::Status AddSlot(const Node* node, std::vector<Value*> values, std::vector<Value*> reads) {
    const ir::VirtualDevice pin = PinOf(values);
    ABSL_ASSIGN_OR_RETURN(Times times, Matching(pin, node));
    const Value* first = values.front();
    const Kind kind = pin.unconstrained() ? Kind::kSlot : Kind::kPinned;
    Define(first, AddTask({kind, node, std::move(values)}, std::move(times), reads));
    return absl::OkStatus();
  }

  absl::Status AddBlock(ir::Block& block) {
    for (Node& node : block.nodes) {
      if (node.op == &ops::kConstant) continue;
      if (ir::IsHostCall(node)) {
        ABSL_RETURN_IF_ERROR(AddHostCall(node));
        continue;
      }
      if (const size_t count = ir::HostOperands(node)) {
        AddHostTask(std::span(node.operands).first(count));
      }
      if (node.op == &ops::kIf) {
        ABSL_RETURN_IF_ERROR(AddIf(node));
      } else if (node.op == &ops::kLoop) {
        ABSL_RETURN_IF_ERROR(AddLoop(node));
      } else if (node.op == &ops::kCall) {
        ABSL_RETURN_IF_ERROR(AddCall(node));
      } else if (!node.results.empty()) {
        ABSL_RETURN_IF_ERROR(AddKernel(node));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddIf(Node& node) {
    for (ir::Block& branch : node.blocks) ABSL_RETURN_IF_ERROR(AddBlock(branch));
    for (int i = 0; i < std::ssize(node.results); ++i) {
      ABSL_RETURN_IF_ERROR(
          AddSlot(&node, {node.result(i)}, {node.blocks[0].results[i], node.blocks[1].results[i]}));
    }
    return absl::OkStatus();
  }

  absl::Status AddLoop(Node& node) {
    ir::Block& body = node.blocks[0];
    const int first_slot = static_cast<int>(problem_.tasks.size());
    for (int i = 0; i < std::ssize(body.params); ++i) {
      ABSL_RETURN_IF_ERROR(AddSlot(&node, {node.result(i), body.params[i].get()},
                                   {node.operands[i + 1], body.results[i + 1]}));
    }
    const double outer = std::exchange(repeats_, repeats_ * kTypicalIterations);
    for (int slot = first_slot; const auto& param : body.params) Define(param.get(), slot++);
    ABSL_RETURN_IF_ERROR(AddBlock(body));
    AddHostTask(std::span(body.results).first(ir::HostBlockResults(node)));
    repeats_ = outer;
    return absl::OkStatus();
  }

  // The results are wherever the callee's are, so their sites set no device.
  absl::Status AddCall(Node& node) {
    const ir::Function* callee = module_.Find(node.attrs.Get<std::string>("callee"));
    CHECK(callee);
    for (size_t i = 0; callee != &module_.functions.front() && i < node.operands.size(); ++i) {
      arguments_.emplace_back(callee->body.params[i].get(), node.operands[i]);
    }
    for (int i = 0; i < std::ssize(node.results); ++i) {
      ABSL_RETURN_IF_ERROR(AddSlot(&node, {node.result(i)}, {callee->body.results[i]}));
      survey_.sites.back().values.clear();
    }
    return absl::OkStatus();
  }

  static absl::Status CannotRunThere(const Node& node, std::string_view obstacle) {
    return absl::InvalidArgumentError(
        absl::StrCat(Describe(node), " is pinned to ", ToString(PinOf(node.Results())), ", but ",
                     obstacle, ". Pin it to cpu with a later --place, or leave it unpinned."));
  }

  // The planner puts its results on the host, whose target need not be the CPU's compute target.
  absl::Status AddHostCall(Node& node) {
    const std::string obstacle = absl::StrCat("only the CPU runs the host function \"",
                                              node.attrs.Get<std::string>("function"), "\"");
    const ir::VirtualDevice pin = PinOf(node.Results());
    if (pin.type && pin.type != ir::kCpuType) return CannotRunThere(node, obstacle);
    const Kind kind = pin.unconstrained() ? Kind::kFallback : Kind::kPinned;
    const int task = AddHostTask(node.operands, {kind, &node, {}, obstacle});
    for (const Value* result : node.Results()) Define(result, task);
    return absl::OkStatus();
  }

  absl::Status AddKernel(Node& node) {
    Site site = {Kind::kPinned, &node, node.Results()};
    const ir::VirtualDevice pin = PinOf(site.values);
    ABSL_ASSIGN_OR_RETURN(Times times, Matching(pin, &node));
    if (pin.unconstrained() && host_arithmetic_.contains(&node)) {
      site.kind = Kind::kHostArithmetic;
      times = Only(survey_.cpu);
    } else if (placement_ == Placement::kAuto) {
      if (pin.unconstrained()) site.kind = Kind::kAuto;
      for (size_t i = 0; pin.unconstrained() && i < devices_.size(); ++i) {
        if (devices_[i].fallback_only) times[i].reset();
      }
    } else {
      if (pin.unconstrained()) site.kind = Kind::kDefault;
      times = Only(static_cast<int>(std::ranges::max_element(times) - times.begin()));
    }

    if (ir::IsLowerable(node)) {
      ABSL_ASSIGN_OR_RETURN(const te::Program program, ir::Lower(node));
      ABSL_RETURN_IF_ERROR(Estimate(program, site, times));
      if (!std::ranges::max(times)) {
        if (site.kind == Kind::kPinned) return CannotRunThere(node, site.obstacle);
        site.kind = Kind::kFallback;
        times = Only(survey_.cpu);
        ABSL_RETURN_IF_ERROR(Estimate(program, site, times));
      }
      if (!std::ranges::max(times)) {
        return absl::UnimplementedError(absl::StrCat(Describe(node), ": ", site.obstacle));
      }
    }
    const int task = AddTask(std::move(site), std::move(times), node.operands);
    for (const Value* result : node.Results()) Define(result, task);
    return absl::OkStatus();
  }

  // Fills in the times that are set, or clears those whose targets cannot compile `program`.
  absl::Status Estimate(const te::Program& program, Site& site, Times& times) const {
    for (size_t i = 0; i < devices_.size(); ++i) {
      if (!times[i]) continue;
      const absl::StatusOr<double> seconds = KernelSeconds(devices_[i], program);
      if (absl::IsUnimplemented(seconds.status())) {
        times[i].reset();
        site.obstacle = absl::StrCat("the target ", devices_[i].backend->name,
                                     " cannot compile it: ", seconds.status().message());
        continue;
      }
      ABSL_RETURN_IF_ERROR(seconds.status());
      times[i] = InTotal(*seconds * ShareAfterFusion(*site.node));
    }
    return absl::OkStatus();
  }

  ir::Module& module_;
  const std::vector<AvailableDevice>& devices_;
  const Placement placement_;
  Survey survey_;
  Problem& problem_ = survey_.problem;
  absl::flat_hash_map<const Value*, int> tensors_;
  absl::flat_hash_set<const Node*> host_arithmetic_;              // Of the current function.
  std::vector<std::pair<const Value*, const Value*>> arguments_;  // Each after its parameter.
  double repeats_ = 1;  // How often the current block runs.
};

}  // namespace

absl::StatusOr<Survey> SurveyModule(ir::Module& module, const PassContext& context) {
  return Surveyor(module, context).Run();
}

}  // namespace heddle::placement
