#include <span>

#include "runtime/drivers/cuda/cudnn_api.h"
#include "runtime/drivers/cuda/library_plan.h"

namespace heddle::cuda {
namespace {

using vendor::Handle;
using vendor::MakeHandle;

class ConvolutionPlan final : public LibraryPlan {
 public:
  ConvolutionPlan(const cudnn::Api& api, const LibraryContext& context)
      : api_(api), context_(context) {}

  absl::Status Describe(const Convolution<int64_t>& p, CallTypes types) {
    const int type = cudnn::kTypes[types.operands];
    ABSL_ASSIGN_OR_RETURN(x_, Images(type, p.batch, p.channels, p.y.input, p.x.input));
    ABSL_ASSIGN_OR_RETURN(y_, Images(type, p.batch, p.filters, p.y.output, p.x.output));
    ABSL_ASSIGN_OR_RETURN(
        w_, MakeHandle(api_.cudnnCreateFilterDescriptor, api_.cudnnDestroyFilterDescriptor));
    ABSL_RETURN_IF_ERROR(api_.cudnnSetFilter4dDescriptor(
        w_.get(), type, cudnn::kNchw, p.filters, p.channels / p.groups, p.y.window, p.x.window));
    ABSL_ASSIGN_OR_RETURN(window_, MakeHandle(api_.cudnnCreateConvolutionDescriptor,
                                              api_.cudnnDestroyConvolutionDescriptor));
    ABSL_RETURN_IF_ERROR(api_.cudnnSetConvolution2dDescriptor(
        window_.get(), p.y.padding, p.x.padding, p.y.stride, p.x.stride, p.y.dilation, p.x.dilation,
        cudnn::kCrossCorrelation, cudnn::kFloat));
    ABSL_RETURN_IF_ERROR(api_.cudnnSetConvolutionGroupCount(window_.get(), p.groups));
    const int for_floats = types.tf32 ? cudnn::kDefaultMath : cudnn::kFmaMath;
    return api_.cudnnSetConvolutionMathType(
        window_.get(), type == cudnn::kFloat ? for_floats : cudnn::kTensorOpMath);
  }

  // Takes the algorithm that cuDNN expects to be fastest, of those that fit the workspace.
  absl::Status ChooseAlgorithm() {
    cudnn::Candidate candidates[cudnn::kAlgorithmCount];
    int count = 0;
    ABSL_RETURN_IF_ERROR(api_.cudnnGetConvolutionForwardAlgorithm_v7(
        context_.cudnn.get(), x_.get(), w_.get(), window_.get(), y_.get(), cudnn::kAlgorithmCount,
        &count, candidates));
    for (const cudnn::Candidate& candidate : std::span(candidates, count)) {
      if (candidate.status != 0) continue;
      // The candidate's own figure may be for another kind of math than ours.
      size_t bytes = 0;
      const absl::Status sized = api_.cudnnGetConvolutionForwardWorkspaceSize(
          context_.cudnn.get(), x_.get(), w_.get(), window_.get(), y_.get(), candidate.algorithm,
          &bytes);
      if (sized.ok() && bytes <= LibraryContext::kWorkspaceBytes) {
        algorithm_ = candidate.algorithm;
        return absl::OkStatus();
      }
    }
    return absl::UnimplementedError("cuDNN has no algorithm for a convolution");
  }

  absl::Status Run(const void* x, const void* w, void* y) const override {
    const float one = 1, zero = 0;
    return api_.cudnnConvolutionForward(context_.cudnn.get(), &one, x_.get(), x, w_.get(), w,
                                        window_.get(), algorithm_, context_.workspace.get(),
                                        LibraryContext::kWorkspaceBytes, &zero, y_.get(), y);
  }

 private:
  absl::StatusOr<Handle> Images(int type, int batch, int channels, int height, int width) const {
    ABSL_ASSIGN_OR_RETURN(Handle images, MakeHandle(api_.cudnnCreateTensorDescriptor,
                                                    api_.cudnnDestroyTensorDescriptor));
    ABSL_RETURN_IF_ERROR(api_.cudnnSetTensor4dDescriptor(images.get(), cudnn::kNchw, type, batch,
                                                         channels, height, width));
    return images;
  }

  const cudnn::Api& api_;
  const LibraryContext& context_;
  Handle x_, w_, y_, window_;
  int algorithm_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LibraryPlan>> PlanConvolution(
    LibraryContext& context, const Convolution<int64_t>& convolution, CallTypes types) {
  ABSL_ASSIGN_OR_RETURN(const cudnn::Api* api, vendor::Load<cudnn::Api>());
  if (context.cudnn == nullptr) {
    ABSL_ASSIGN_OR_RETURN(Handle handle, MakeHandle(api->cudnnCreate, api->cudnnDestroy));
    ABSL_RETURN_IF_ERROR(api->cudnnSetStream(handle.get(), context.stream));
    context.cudnn = std::move(handle);
  }
  auto plan = std::make_unique<ConvolutionPlan>(*api, context);
  ABSL_RETURN_IF_ERROR(plan->Describe(convolution, types));
  ABSL_RETURN_IF_ERROR(plan->ChooseAlgorithm());
  return plan;
}

}  // namespace heddle::cuda
