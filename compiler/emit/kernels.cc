#include "compiler/emit/kernels.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/kernel/legalize.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/transforms/clone.h"

namespace heddle {
namespace {

// Requests that have the same key have the same plan.
std::string KeyOf(const KernelRequest& request) {
  std::string key = te::ToString(request.program);
  for (size_t i = 0; i < request.constant.size(); ++i)
    absl::StrAppend(&key, " ", request.constant[i] + request.finite[i]);
  for (const std::optional<View>& view : request.views)
    absl::StrAppend(&key, "\n", view ? ToString(view->strides) + ToString(view->offset) : "");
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

// Whether no element has all the bits of `exponent` set.
template <typename Bits>
bool IsFinite(const Tensor& tensor, Bits exponent) {
  Bits largest = 0;
  for (const Bits bits : std::span(reinterpret_cast<const Bits*>(tensor.data()), tensor.size()))
    largest = std::max<Bits>(largest, bits & exponent);
  return largest != exponent;
}

// It errs toward false, for the types in which nothing is multiplied at speed.
bool IsFinite(const Tensor& tensor) {
  switch (tensor.dtype()) {  // clang-format off
    case DType::kF16: return IsFinite<uint16_t>(tensor, 0x7c00);
    case DType::kBF16: return IsFinite<uint16_t>(tensor, 0x7f80);
    case DType::kF32: return IsFinite<uint32_t>(tensor, 0x7f800000);
    default: return IsInteger(tensor.dtype());
  }  // clang-format on
}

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
    for (const ir::Function& function : module_.functions)
      ABSL_RETURN_IF_ERROR(Collect(function.body));
    if (share_buffers) kernels_.assignment = BufferAssignment(module_, computations_);
    for (const ir::Node* node : nodes_) Request(*node, share_buffers);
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
  absl::Status Collect(const ir::Block& block) {
    for (const ir::Node& node : block.nodes) {
      if (ir::IsLowerable(node)) {
        ABSL_RETURN_IF_ERROR(Lower(node));
      } else {
        for (const ir::Block& inner : node.blocks) ABSL_RETURN_IF_ERROR(Collect(inner));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Lower(const ir::Node& node) {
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

  void AddInputs(const ir::Node& node, KernelRequest& request, Kernels::Use& use) {
    for (const ir::Value* operand : node.operands) {
      const Tensor* constant = ir::AsConstant(operand);
      if (constant && !finite_.contains(constant)) finite_[constant] = IsFinite(*constant);
      request.constant.push_back(constant != nullptr);
      request.finite.push_back(constant && finite_.at(constant));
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
    AddInputs(node, request, use);
    AddOutputs(node, request, use);
    if (use.outputs.empty()) return;
    if (std::ranges::none_of(request.views, &std::optional<View>::has_value)) request.views.clear();
    use.scatters = node.op == &ir::ops::kScatter && share_buffers && computation.shares_buffers &&
                   BitWidth(node.result()->type.dtype) >= 8;
    if (use.scatters) request.scatter = InPlace(node);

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
  std::vector<Share> shares_;
  absl::flat_hash_map<const Tensor*, bool> finite_;  // Many nodes may read one large constant.
  ir::FreshSymbols symbols_{module_};
  std::vector<ir::Expr> offsets_;  // A symbol for a request's first view, its second, and so on.
};

}  // namespace

absl::StatusOr<Kernels> CompileKernels(const ir::Module& module, const ir::Target& default_target,
                                       const PluginSet& plugins, int threads, bool share_buffers) {
  return Collector(module, default_target, plugins).Compile(threads, share_buffers);
}

}  // namespace heddle
