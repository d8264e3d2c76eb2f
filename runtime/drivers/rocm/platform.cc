// The driver of AMD's GPUs.

#include <cstring>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "runtime/drivers/rocm/api.h"
#include "runtime/drivers/vendor/driver.h"

namespace heddle::rocm {
namespace {

class Device final : public vendor::Device {
 public:
  Device(const HipApi& api, int number) : api_(api), number_(number) {}

  absl::Status Within(absl::FunctionRef<absl::Status()> work) const override {
    int previous = 0;
    ABSL_RETURN_IF_ERROR(api_.hipGetDevice(&previous));
    if (previous == number_) return work();
    ABSL_RETURN_IF_ERROR(api_.hipSetDevice(number_));
    const absl::Cleanup restore = [&] { api_.hipSetDevice(previous).IgnoreError(); };
    return work();
  }

 private:
  const HipApi& api_;
  int number_;
};

class Platform final : public vendor::Platform {
 public:
  explicit Platform(const HipApi& api) : api_(api) {}

  const vendor::RuntimeApi& api() const override { return api_; }
  std::string_view maker() const override { return "AMD"; }

  // Features are left out, since code that names none runs with any setting of them.
  absl::StatusOr<std::string> Architecture(int device) const override {
    DeviceProperties properties = {};
    ABSL_RETURN_IF_ERROR(api_.hipGetDeviceProperties(&properties, device));
    return std::string(properties.architecture, std::strcspn(properties.architecture, ":"));
  }

  absl::StatusOr<std::unique_ptr<vendor::Device>> Open(int device) const override {
    return std::make_unique<Device>(api_, device);
  }

  bool CanRun(std::string_view code, std::string_view gpu) const override { return code == gpu; }

  // HIP counts a launch's threads in 32 bits.
  int64_t MaxBlocks(int threads) const override {
    return std::numeric_limits<uint32_t>::max() / threads;
  }

 private:
  const HipApi& api_;
};

}  // namespace
}  // namespace heddle::rocm

namespace heddle::vendor {

const DriverTraits kDriverTraits = {.plugin = "rocm_driver", .driver = "rocm"};

absl::StatusOr<const Platform*> LoadPlatform() {
  ABSL_ASSIGN_OR_RETURN(const rocm::HipApi* api, Load<rocm::HipApi>());
  static const Platform* const kPlatform = new rocm::Platform(*api);
  return kPlatform;
}

}  // namespace heddle::vendor
