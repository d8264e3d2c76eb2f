// NVRTC and hipRTC, as Heddle calls them.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "tests/simulator/simulator.h"

namespace heddle::simulator {
namespace {

void* Open(const char* file) {
  const char* folder = std::getenv("HEDDLE_VENDOR_LIBRARIES");
  void* library =
      dlopen(absl::StrCat(folder ? folder : "", "/", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  CHECK(library) << dlerror();
  return library;
}

// Calls the vendor's own function.
template <typename Result = int, typename... Arguments>
Result Real(const std::string& name, Arguments... arguments) {
  static void* nvrtc = nullptr;
  static void* hiprtc = nullptr;
  const bool is_cuda = name.starts_with("nvrtc");
  if (is_cuda && !nvrtc) nvrtc = Open("libnvrtc.so.13");
  if (!is_cuda && !hiprtc && Open("libamd_comgr.so.2")) hiprtc = Open("libhiprtc.so.6");
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(is_cuda ? nvrtc : hiprtc, name.c_str()))(
      arguments...);
}

int Create(const std::string& name, void** program, std::string source) {
  if (const auto& edit = *heddle_simulator_edit()) edit(source);
  return Real(name, program, source.c_str(), "kernels", 0, nullptr, nullptr);
}

int GetSize(const std::string& getter, void* program, size_t* bytes) {
  const int result = Real(getter + "Size", program, bytes);
  *bytes += sizeof(ImageHeader);
  return result;
}

int Get(const std::string& getter, void* program, char* image) {
  ImageHeader header = {.is_ptx = getter.ends_with("PTX")};
  const int result = Real(getter + "Size", program, &header.bytes);
  std::memcpy(image, &header, sizeof(header));
  return result | Real(getter, program, image + sizeof(header));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::function<void(std::string&)>* heddle_simulator_edit() {
  static std::function<void(std::string&)> edit;
  return &edit;
}

int nvrtcVersion(int* major, int* minor) { return Real(__func__, major, minor); }
int nvrtcGetNumSupportedArchs(int* count) { return Real(__func__, count); }
int nvrtcGetSupportedArchs(int* numbers) { return Real(__func__, numbers); }
const char* nvrtcGetErrorString(int result) { return Real<const char*>(__func__, result); }
int nvrtcCreateProgram(void** program, const char* source) {
  return Create(__func__, program, source);
}
int nvrtcDestroyProgram(void** program) { return Real(__func__, program); }
int nvrtcCompileProgram(void* program, int count, const char** flags) {
  return Real(__func__, program, count, flags);
}
int nvrtcGetProgramLogSize(void* program, size_t* bytes) { return Real(__func__, program, bytes); }
int nvrtcGetProgramLog(void* program, char* log) { return Real(__func__, program, log); }
int nvrtcGetCUBINSize(void* program, size_t* bytes) {
  return GetSize("nvrtcGetPTX", program, bytes);
}
int nvrtcGetCUBIN(void* program, char* image) { return Get("nvrtcGetPTX", program, image); }

const char* hiprtcGetErrorString(int result) { return Real<const char*>(__func__, result); }
int hiprtcCreateProgram(void** program, const char* source) {
  return Create(__func__, program, source);
}
int hiprtcDestroyProgram(void** program) { return Real(__func__, program); }
int hiprtcGetProgramLogSize(void* program, size_t* bytes) { return Real(__func__, program, bytes); }
int hiprtcGetProgramLog(void* program, char* log) { return Real(__func__, program, log); }
int hiprtcGetCodeSize(void* program, size_t* bytes) {
  return GetSize("hiprtcGetBitcode", program, bytes);
}
int hiprtcGetCode(void* program, char* image) { return Get("hiprtcGetBitcode", program, image); }

// Relocatable code stops at bitcode, with the device's libraries linked in and all optimised.
int hiprtcCompileProgram(void* program, int count, const char** flags) {
  std::vector all(flags, flags + count);
  all.push_back("-fgpu-rdc");
  return Real(__func__, program, count + 1, all.data());
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace heddle::simulator
