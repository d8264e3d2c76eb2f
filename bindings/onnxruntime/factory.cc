// The entry points of the library, which makes Heddle an execution provider of ONNX Runtime.

#include <algorithm>
#include <cstdio>
#include <span>

#include "bindings/onnxruntime/api.h"
#include "bindings/onnxruntime/provider.h"
#include "heddle/heddle.h"

namespace heddle::ort {
namespace {

constexpr int kOldestHost = 23;

// Tensors come and go in the host's memory, so the provider's one device is a CPU.
OrtStatus* ListDevices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware,
                       size_t hardware_count, OrtEpDevice** devices, size_t room,
                       size_t* count) noexcept {
  *count = 0;
  for (const OrtHardwareDevice* device : std::span(hardware, hardware_count)) {
    if (room == 0 || Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU)
      continue;
    *count = 1;
    return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, devices);
  }
  return nullptr;
}

OrtEpFactory* NewFactory() {
  return new OrtEpFactory{
      .ort_version_supported = ORT_API_VERSION,
      .GetName = [](const OrtEpFactory*) noexcept { return kProviderName; },
      .GetVendor = [](const OrtEpFactory*) noexcept { return "Heddle"; },
      .GetSupportedDevices = ListDevices,
      .CreateEp =
          [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
             const OrtSessionOptions* session, const OrtLogger* logger, OrtEp** provider) noexcept {
            return Guard([&] { *provider = new Provider(session, logger); });
          },
      .ReleaseEp = [](OrtEpFactory*, OrtEp* ep) noexcept { delete static_cast<Provider*>(ep); },
      .GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; },
      .GetVersion = [](const OrtEpFactory*) noexcept { return heddle_version(); },
      .CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
        *none = nullptr;
        return nullptr;
      },
      .IsStreamAware = [](const OrtEpFactory*) noexcept { return false; },
  };
}

}  // namespace

extern "C" {

OrtStatus* CreateEpFactories(const char* registered_name, const OrtApiBase* base, const OrtLogger*,
                             OrtEpFactory** factories, size_t room, size_t* count) {
  *count = 0;
  std::sscanf(base->GetVersionString(), "1.%d", &host_version);
  if (host_version < kOldestHost)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Heddle needs ONNX Runtime 1.23 or later");
  Ort::InitApi(base->GetApi(std::min(host_version, ORT_API_VERSION)));
  return Guard([&] {
    if (room > 0) factories[(*count)++] = NewFactory();
  });
}

OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

}  // extern "C"

}  // namespace heddle::ort
