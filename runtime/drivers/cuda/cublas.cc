// cuBLAS's matrices are column-major, so it sees each of ours transposed. Since the transpose of
// a * b is b' * a', it gets the operands in the other order.

#include "absl/strings/str_format.h"
#include "runtime/drivers/cuda/cublas_api.h"
#include "runtime/drivers/cuda/library_plan.h"

namespace heddle::cuda {
namespace {

using vendor::Handle;
using vendor::MakeHandle;

template <typename Value>
absl::Status Set(const vendor::EntryPoint<void*, int, const void*, size_t>& set,
                 const Handle& object, int attribute, std::type_identity_t<Value> value) {
  return set(object.get(), attribute, &value, sizeof(value));
}

class MatmulPlan final : public LibraryPlan {
 public:
  MatmulPlan(const cublas::Api& api, const LibraryContext& context)
      : api_(api), context_(context) {}

  absl::Status Describe(const Matmul<int64_t>& p, CallTypes types) {
    ABSL_ASSIGN_OR_RETURN(
        product_,
        MakeHandle(api_.cublasLtMatmulDescCreate, api_.cublasLtMatmulDescDestroy,
                   types.tf32 ? cublas::kComputeTf32 : cublas::kComputeFloat, cublas::kFloat));
    const auto& set = api_.cublasLtMatmulDescSetAttribute;
    ABSL_RETURN_IF_ERROR(Set<int32_t>(set, product_, cublas::kTransposeA, p.b.transposed));
    ABSL_RETURN_IF_ERROR(Set<int32_t>(set, product_, cublas::kTransposeB, p.a.transposed));
    ABSL_ASSIGN_OR_RETURN(a_, Layout(types.operands, p.batch, p.m, p.k, p.a));
    ABSL_ASSIGN_OR_RETURN(b_, Layout(types.operands, p.batch, p.k, p.n, p.b));
    ABSL_ASSIGN_OR_RETURN(c_, Layout(types.result, p.batch, p.m, p.n, {0, p.n, p.m * p.n}));
    return absl::OkStatus();
  }

  // Returns whether there is one.
  absl::StatusOr<bool> ChooseAlgorithm(uint32_t alignment) {
    ABSL_ASSIGN_OR_RETURN(
        const Handle preference,
        MakeHandle(api_.cublasLtMatmulPreferenceCreate, api_.cublasLtMatmulPreferenceDestroy));
    const auto& set = api_.cublasLtMatmulPreferenceSetAttribute;
    ABSL_RETURN_IF_ERROR(
        Set<uint64_t>(set, preference, cublas::kMaxWorkspace, LibraryContext::kWorkspaceBytes));
    for (const int attribute : cublas::kAlignments) {
      ABSL_RETURN_IF_ERROR(Set<uint32_t>(set, preference, attribute, alignment));
    }
    int found = 0;
    ABSL_RETURN_IF_ERROR(api_.cublasLtMatmulAlgoGetHeuristic(context_.cublas.get(), product_.get(),
                                                             b_.get(), a_.get(), c_.get(), c_.get(),
                                                             preference.get(), 1, &best_, &found));
    return found > 0;
  }

  absl::Status Run(const void* a, const void* b, void* c) const override {
    const float one = 1, zero = 0;
    return api_.cublasLtMatmul(context_.cublas.get(), product_.get(), &one, b, b_.get(), a,
                               a_.get(), &zero, c, c_.get(), c, c_.get(), &best_.algorithm,
                               context_.workspace.get(), LibraryContext::kWorkspaceBytes,
                               context_.stream);
  }

 private:
  absl::StatusOr<Handle> Layout(CallTypes::Element type, int64_t batch, int64_t rows,
                                int64_t columns, const Matmul<int64_t>::Operand& matrix) const {
    // cuBLAS calls the contiguous axis the rows.
    if (!matrix.transposed) std::swap(rows, columns);
    ABSL_ASSIGN_OR_RETURN(
        Handle layout, MakeHandle(api_.cublasLtMatrixLayoutCreate, api_.cublasLtMatrixLayoutDestroy,
                                  cublas::kTypes[type], rows, columns, matrix.leading));
    const auto& set = api_.cublasLtMatrixLayoutSetAttribute;
    ABSL_RETURN_IF_ERROR(Set<int32_t>(set, layout, cublas::kBatchCount, batch));
    ABSL_RETURN_IF_ERROR(Set<int64_t>(set, layout, cublas::kBatchStride, matrix.batch_stride));
    return layout;
  }

  const cublas::Api& api_;
  const LibraryContext& context_;
  Handle product_, a_, b_, c_;
  cublas::Heuristic best_ = {};
};

}  // namespace

absl::StatusOr<std::unique_ptr<LibraryPlan>> PlanMatmul(LibraryContext& context,
                                                        const Matmul<int64_t>& matmul,
                                                        uint32_t alignment, CallTypes types) {
  ABSL_ASSIGN_OR_RETURN(const cublas::Api* api, vendor::Load<cublas::Api>());
  if (context.cublas == nullptr) {
    ABSL_ASSIGN_OR_RETURN(context.cublas, MakeHandle(api->cublasLtCreate, api->cublasLtDestroy));
  }
  auto plan = std::make_unique<MatmulPlan>(*api, context);
  ABSL_RETURN_IF_ERROR(plan->Describe(matmul, types));
  ABSL_ASSIGN_OR_RETURN(const bool found, plan->ChooseAlgorithm(alignment));
  if (found) return plan;
  return absl::UnimplementedError(
      absl::StrFormat("cuBLASLt has no algorithm for %d products of [%d,%d] by [%d,%d]",
                      matmul.batch, matmul.m, matmul.k, matmul.k, matmul.n));
}

}  // namespace heddle::cuda
