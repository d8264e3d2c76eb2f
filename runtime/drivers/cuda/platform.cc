// The driver of NVIDIA's GPUs.

#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/drivers/cuda/api.h"
#include "runtime/drivers/cuda/library_runner.h"
#include "runtime/drivers/vendor/driver.h"

namespace heddle::cuda {
namespace {

// Uses the GPU's primary context, which is the one that cuBLAS, cuDNN and other frameworks use.
class Device final : public vendor::Device {
 public:
  Device(const DriverApi& api, int number, void* context)
      : api_(api), number_(number), context_(context) {}
  ~Device() override { api_.cuDevicePrimaryCtxRelease_v2(number_).IgnoreError(); }

  absl::Status Within(absl::FunctionRef<absl::Status()> work) const override {
    ABSL_RETURN_IF_ERROR(api_.cuCtxPushCurrent_v2(context_));
    const absl::Cleanup restore = [&] {
      void* popped = nullptr;
      api_.cuCtxPopCurrent_v2(&popped).IgnoreError();
    };
    return work();
  }

 private:
  const DriverApi& api_;
  int number_;
  void* context_;
};

class Platform final : public vendor::Platform {
 public:
  explicit Platform(const DriverApi& api) : api_(api) {}

  const vendor::RuntimeApi& api() const override { return api_; }
  std::string_view maker() const override { return "NVIDIA"; }

  absl::StatusOr<std::string> Architecture(int device) const override {
    int major = 0, minor = 0;
    ABSL_RETURN_IF_ERROR(api_.cuDeviceGetAttribute(&major, kComputeCapabilityMajor, device));
    ABSL_RETURN_IF_ERROR(api_.cuDeviceGetAttribute(&minor, kComputeCapabilityMinor, device));
    return absl::StrCat("sm_", major, minor);
  }

  absl::StatusOr<std::unique_ptr<vendor::Device>> Open(int device) const override {
    void* context = nullptr;
    ABSL_RETURN_IF_ERROR(api_.cuDevicePrimaryCtxRetain(&context, device));
    return std::make_unique<Device>(api_, device, context);
  }

  // A cubin also runs on later minor versions, which a name's last digit gives, unless that ends in
  // a.
  bool CanRun(std::string_view code, std::string_view gpu) const override {
    if (absl::ConsumeSuffix(&code, "a")) return code == gpu;
    return code.size() == gpu.size() && code.starts_with(gpu.substr(0, gpu.size() - 1)) &&
           code.back() <= gpu.back();
  }

  int64_t MaxBlocks(int threads) const override { return std::numeric_limits<int32_t>::max(); }

  absl::Status AllowShared(void* function, int64_t bytes) const override {
    return api_.cuFuncSetAttribute(function, kMaxDynamicSharedBytes, static_cast<int>(bytes));
  }

  absl::Status UpdateGraph(void* instance, void* graph) const override {
    GraphUpdate update = {};
    return api_.cuGraphExecUpdate_v2(instance, graph, &update);
  }

  absl::StatusOr<bool> IsLibraryCall(std::string_view name) const override {
    return cuda::IsLibraryCall(name);
  }
  std::unique_ptr<vendor::LibraryRunner> MakeLibraryRunner(void* stream) const override {
    return cuda::MakeLibraryRunner(api_, stream);
  }

 private:
  const DriverApi& api_;
};

}  // namespace
}  // namespace heddle::cuda

namespace heddle::vendor {

const DriverTraits kDriverTraits = {
    .plugin = "cuda_driver", .driver = "cuda", .updates_graphs = true};

absl::StatusOr<const Platform*> LoadPlatform() {
  ABSL_ASSIGN_OR_RETURN(const cuda::DriverApi* api, Load<cuda::DriverApi>());
  static const Platform* const kPlatform = new cuda::Platform(*api);
  return kPlatform;
}

}  // namespace heddle::vendor
