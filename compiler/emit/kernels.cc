#include "compiler/emit/kernels.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/emit/counted_loop.h"
#include "compiler/emit/facts.h"
#include "ir/kernel/legalize.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/progress.h"
#include "ir/transforms/clone.h"

namespace heddle {
namespace {

// Requests that have the same key have the same plan.
std::string KeyOf(const KernelRequest& request) {
  std::string key = te::ToString(request.program);
  for (size_t i = 0; const auto& [finite, light] : request.facts)
    absl::StrAppend(&key, " ", int{request.constant[i++]}, finite, light);
  for (const std::optional<View>& view : request.views)
    absl::StrAppend(&key, "\n", view ? ToString(view->strides) + ToString(view->offset) : "");
  if (const std::optional<Recurrence>& recurrence = request.recurrence)
    absl::StrAppend(&key, "\n", recurrence->states, " states for ", ToString(recurrence->count));
  return request.scatter ? key + "\nin place" : key;
}

// What one target is to compile.
struct Share {
  ir::Target target;
  const TargetDef* backend = nullptr;
  std::vector<KernelRequest> requests;
  absl::flat_hash_map<std::string, int> indices;

  int Add(KernelRequest request) {
    const auto [it, fresh] = indices.try_emplace(KeyOf(request), requests.size());
    if (fresh) requests.push_back(std::move(request));
    return it->second;
  }
};

InPlaceScatter InPlace(const ir::Node& scatter) {
  using enum ir::ExprKind;
  for (const ir::ExprKind kind : {kAdd, kMul, kMin, kMax}) {
    if (scatter.attrs.Get<std::string>("combiner") == Name(kind)) return {kind};
  }
  return {};
}

// Divides the nodes that need kernels among their targets, and makes their requests.
class Collector {
 public:
  Collector(const ir::Module& module, const ir::Target& default_target, const PluginSet& plugins)
      : module_(module), default_target_(default_target), plugins_(plugins) {}

  absl::StatusOr<Kernels> Compile(int threads, bool share_buffers) && {
    for (const ir::Function& function : module_.functions) {
      NoteUses(function.body);
      ABSL_RETURN_IF_ERROR(Collect(function.body, /*joins_loops=*/share_buffers));
    }
    if (share_buffers) kernels_.assignment = BufferAssignment(module_, computations_);
    for (const ir::Node* node : nodes_) {
      ABSL_RETURN_IF_ERROR(ir::Checkpoint());
      Request(*node, share_buffers);
    }
    for (Share& share : shares_) {
      for (KernelRequest& request : share.requests) {
        if (!share.backend->has_all_types) request.program = te::Legalize(request.program);
      }
      ABSL_ASSIGN_OR_RETURN(kernels_.generated.emplace_back(),
                            share.backend->generate(share.target, share.requests, threads));
    }
    return std::move(kernels_);
  }

 private:
  void NoteUses(const ir::Block& block) {
    used_.insert(block.results.begin(), block.results.end());
    for (const ir::Node& node : block.nodes) {
      used_.insert(node.operands.begin(), node.operands.end());
      for (const ir::Block& inner : node.blocks) NoteUses(inner);
    }
  }

  absl::Status Collect(const ir::Block& block, bool joins_loops) {
    for (const ir::Node& node : block.nodes) {
      if (ir::IsLowerable(node)) {
        ABSL_RETURN_IF_ERROR(Lower(node));
      } else if (!joins_loops || !RequestLoop(node)) {
        for (const ir::Block& inner : node.blocks)
          ABSL_RETURN_IF_ERROR(Collect(inner, joins_loops));
      }
    }
    return absl::OkStatus();
  }

  // Returns whether `node` is a loop that becomes one kernel.
  bool RequestLoop(const ir::Node& node) {
    if (node.op != &ir::ops::kLoop || node.results.empty() || used_.contains(node.result(0)))
      return false;
    const TargetDef* backend = plugins_.FindTarget(TargetOf(node).kind);
    if (backend == nullptr || !backend->runs_loops) return false;
    std::optional<CountedLoop> loop = AsSmallCountedLoop(node, step_);
    if (!loop) return false;

    Kernels::Use& use = kernels_.uses[&node];
    use.requirements = std::exchange(loop->program.requirements, {});
    use.outputs = loop->results;
    KernelRequest request = {.program = loop->program, .recurrence = loop->recurrence};
    AddInputs(loop->operands, request, use);
    for (int i = 0; i < std::ssize(use.outputs); ++i) {
      std::optional<View>& view = request.views.emplace_back();
      if (i < loop->recurrence.states) {
        request.constant[i] = false;
        request.facts[i] = {};
        continue;
      }
      const ir::Shape& shape = request.program.outputs[i].shape();
      view = {View::RowMajor(shape).strides, step_ * ir::Product(shape)};
      use.heights.emplace_back(use.outputs[i]->type.shape[0],
                               ir::Simplify(loop->recurrence.count * shape[0]));
    }
    Submit(node, std::move(request), use);
    return true;
  }

  absl::Status Lower(const ir::Node& node) {
    ABSL_RETURN_IF_ERROR(ir::Checkpoint());
    Computation& computation = computations_[&node];
    ABSL_ASSIGN_OR_RETURN(computation.program, ir::Lower(node));
    kernels_.uses[&node].requirements = computation.program.requirements;
    if (node.results.empty()) return absl::OkStatus();
    const ir::Target target = TargetOf(node);
    const TargetDef* backend = plugins_.FindTarget(target.kind);
    if (backend == nullptr) {
      return absl::NotFoundError(
          absl::StrCat("no plugin provides the target \"", target.kind, "\""));
    }
    computation.shares_buffers = backend->shares_buffers;
    nodes_.push_back(&node);
    return absl::OkStatus();
  }

  ir::Target TargetOf(const ir::Node& node) const {
    return node.result()->device.target.value_or(default_target_);
  }

  // A view's offset is an argument of the kernel, so that nodes which differ only there share one.
  // The code is told only what it is a multiple of.
  std::optional<View> ViewOf(const ir::Value* value, Kernels::Use& use) {
    std::optional<View> view = kernels_.assignment.ViewOf(value);
    if (!view) return view;
    int64_t unit = 16;
    while (ir::Simplify(FloorMod(view->offset, unit)) != 0) unit /= 2;
    if (offsets_.size() == use.offsets.size())
      offsets_.push_back(symbols_.Like(ir::Symbol("offset")));
    const ir::Expr& symbol = offsets_[use.offsets.size()];
    use.offsets[symbol] = ir::Simplify(FloorDiv(view->offset, unit));
    view->offset = symbol * unit;
    return view;
  }

  void AddInputs(const std::vector<ir::Value*>& operands, KernelRequest& request,
                 Kernels::Use& use) {
    use.inputs = operands;
    for (const ir::Value* operand : operands) {
      const Tensor* constant = ir::AsConstant(operand);
      if (constant && !facts_.contains(constant)) facts_[constant] = FactsOf(*constant);
      request.constant.push_back(constant != nullptr);
      request.facts.push_back(constant ? facts_.at(constant) : Facts());
      request.views.push_back(ViewOf(operand, use));
    }
  }

  void AddOutputs(const ir::Node& node, KernelRequest& request, Kernels::Use& use) {
    const std::vector<te::Piece>* pieces = kernels_.assignment.PiecesToCompute(node);
    if (!pieces) {
      for (const ir::Value* result : node.Results())
        request.views.push_back(ViewOf(use.outputs.emplace_back(result), use));
      return;
    }
    const ir::Value* result = node.result();
    const View whole = ViewOf(result, use).value_or(View::RowMajor(result->type.shape));
    request.program.outputs.clear();
    for (const auto& [tensor, origin] : *pieces) {
      request.program.outputs.push_back(tensor);
      request.views.emplace_back(View{whole.strides, whole.Position(origin)});
      use.outputs.push_back(result);
    }
  }

  void Request(const ir::Node& node, bool share_buffers) {
    if (kernels_.assignment.IsReshape(node.result())) return;
    const Computation& computation = computations_.at(&node);
    Kernels::Use& use = kernels_.uses.at(&node);
    KernelRequest request = {{computation.program.inputs, computation.program.outputs}};
    AddInputs(node.operands, request, use);
    AddOutputs(node, request, use);
    if (use.outputs.empty()) return;
    if (std::ranges::none_of(request.views, &std::optional<View>::has_value)) request.views.clear();
    use.scatters = node.op == &ir::ops::kScatter && share_buffers && computation.shares_buffers &&
                   BitWidth(node.result()->type.dtype) >= 8;
    if (use.scatters) request.scatter = InPlace(node);
    Submit(node, std::move(request), use);
  }

  void Submit(const ir::Node& node, KernelRequest request, Kernels::Use& use) {
    const ir::Target target = TargetOf(node);
    use.target =
        static_cast<int>(std::ranges::find(shares_, target, &Share::target) - shares_.begin());
    if (use.target == std::ssize(shares_))
      shares_.push_back({target, plugins_.FindTarget(target.kind)});
    use.plan = shares_[use.target].Add(std::move(request));
  }

  const ir::Module& module_;
  const ir::Target& default_target_;
  const PluginSet& plugins_;
  Kernels kernels_;
  Computations computations_;
  std::vector<const ir::Node*> nodes_;  // Those that have results, in order.
  absl::flat_hash_set<const ir::Value*> used_;
  std::vector<Share> shares_;
  absl::flat_hash_map<const Tensor*, Facts> facts_;  // Many nodes may read one large constant.
  ir::FreshSymbols symbols_{module_};
  const ir::Expr step_ = symbols_.Like(ir::Symbol("step"));
  std::vector<ir::Expr> offsets_;  // A symbol for a request's first view, its second, and so on.
};

}  // namespace

absl::StatusOr<Kernels> CompileKernels(const ir::Module& module, const ir::Target& default_target,
                                       const PluginSet& plugins, int threads, bool share_buffers) {
  return Collector(module, default_target, plugins).Compile(threads, share_buffers);
}

}  // namespace heddle
