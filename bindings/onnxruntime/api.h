// ONNX Runtime's C++ wrappers, which report errors by exceptions. The library links no part of ONNX
// Runtime: all calls go through the table that CreateEpFactories is given.

#pragma once

#include <exception>

#define ORT_API_MANUAL_INIT
#include "onnxruntime_cxx_api.h"

namespace heddle::ort {

inline constexpr char kProviderName[] = "HeddleExecutionProvider";

// The N of the ONNX Runtime 1.N that loaded this library.
inline int host_version = 0;

// Runs `work` for ONNX Runtime, which no exception may reach.
template <typename Work>
OrtStatus* Guard(Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    // Python would take ORT_EP_FAIL for a reason to start again without this provider.
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace heddle::ort
