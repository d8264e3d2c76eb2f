#include "compiler/emit/kernels.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/kernel/legalize.h"
#include "ir/kernel/lower.h"

namespace heddle {
namespace {

// What one target is to compile.
struct Share {
  ir::Target target;
  std::vector<KernelRequest> requests;
  absl::flat_hash_map<std::tuple<std::string, std::vector<bool>, std::vector<bool>>, int> indices;

  int Add(KernelRequest request) {
    const auto [it, fresh] = indices.try_emplace(
        {te::ToString(request.program), request.constant, request.finite}, requests.size());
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

// Divides the nodes that need kernels among their targets.
struct Collector {
  const ir::Target& default_target;
  Kernels& kernels;
  std::vector<Share> shares;
  absl::flat_hash_map<const Tensor*, bool> finite;  // Many nodes may read one large constant.

  absl::Status Collect(const ir::Block& block) {
    for (const ir::Node& node : block.nodes) {
      if (ir::IsLowerable(node)) {
        ABSL_RETURN_IF_ERROR(Add(node));
      } else {
        for (const ir::Block& inner : node.blocks) ABSL_RETURN_IF_ERROR(Collect(inner));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Add(const ir::Node& node) {
    KernelRequest request;
    ABSL_ASSIGN_OR_RETURN(request.program, ir::Lower(node));
    Kernels::Use& use = kernels.uses[&node];
    use.requirements = std::exchange(request.program.requirements, {});
    if (node.results.empty()) return absl::OkStatus();

    for (const ir::Value* operand : node.operands) {
      const Tensor* constant = ir::AsConstant(operand);
      if (constant && !finite.contains(constant)) finite[constant] = IsFinite(*constant);
      request.constant.push_back(constant != nullptr);
      request.finite.push_back(constant && finite.at(constant));
    }
    const ir::Target target = node.result()->device.target.value_or(default_target);
    use.target =
        static_cast<int>(std::ranges::find(shares, target, &Share::target) - shares.begin());
    if (use.target == std::ssize(shares)) shares.push_back({target});
    use.plan = shares[use.target].Add(std::move(request));
    return absl::OkStatus();
  }
};

absl::StatusOr<GeneratedCode> Generate(Share& share, const PluginSet& plugins, int threads) {
  const TargetDef* backend = plugins.FindTarget(share.target.kind);
  if (backend == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("no plugin provides the target \"", share.target.kind, "\""));
  }
  if (!backend->has_all_types) {
    for (KernelRequest& request : share.requests) request.program = te::Legalize(request.program);
  }
  return backend->generate(share.target, share.requests, threads);
}

}  // namespace

absl::StatusOr<Kernels> CompileKernels(const ir::Module& module, const ir::Target& default_target,
                                       const PluginSet& plugins, int threads) {
  Kernels kernels;
  Collector collector = {default_target, kernels};
  for (const ir::Function& function : module.functions) {
    ABSL_RETURN_IF_ERROR(collector.Collect(function.body));
  }
  for (Share& share : collector.shares) {
    ABSL_ASSIGN_OR_RETURN(kernels.generated.emplace_back(), Generate(share, plugins, threads));
  }
  return kernels;
}

}  // namespace heddle
