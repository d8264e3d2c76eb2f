#include "runtime/drivers/opencl/library.h"

#include <dlfcn.h>

#include <cstdlib>

namespace heddle::opencl {
namespace {

Library Open() {
  // PoCL's default way to run a work-group on one core writes out of bounds in a fused attention
  // kernel that is right on Oclgrind. Only the environment selects another way.
  setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);

  const char* chosen = std::getenv("HEDDLE_OPENCL_LIBRARY");
  const std::string path = chosen != nullptr && *chosen != '\0' ? chosen : "libOpenCL.so.1";
  // Never closed, since implementations leave threads running.
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return {.problem = std::string("cannot open the OpenCL library: ") + dlerror() +
                       ". Install an OpenCL ICD loader, or set HEDDLE_OPENCL_LIBRARY to one."};
  }
  Library library;
#define HEDDLE_FIND(name)                                                        \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, #name)); \
  if (library.name == nullptr) library.problem = path + " is not OpenCL 1.2: it lacks " #name ".";
  HEDDLE_OPENCL_FUNCTIONS(HEDDLE_FIND)
#undef HEDDLE_FIND
  return library;
}

}  // namespace

const Library& OpenCl() {
  static const Library* const library = new Library(Open());
  return *library;
}

std::string ErrorName(cl_int code) {
#define HEDDLE_NAME(name) \
  if (code == name) return #name
  HEDDLE_NAME(CL_BUILD_PROGRAM_FAILURE);
  HEDDLE_NAME(CL_COMPILER_NOT_AVAILABLE);
  HEDDLE_NAME(CL_DEVICE_NOT_AVAILABLE);
  HEDDLE_NAME(CL_INVALID_ARG_INDEX);
  HEDDLE_NAME(CL_INVALID_BUFFER_SIZE);
  HEDDLE_NAME(CL_INVALID_KERNEL_ARGS);
  HEDDLE_NAME(CL_INVALID_KERNEL_NAME);
  HEDDLE_NAME(CL_INVALID_VALUE);
  HEDDLE_NAME(CL_INVALID_WORK_GROUP_SIZE);
  HEDDLE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
  HEDDLE_NAME(CL_OUT_OF_HOST_MEMORY);
  HEDDLE_NAME(CL_OUT_OF_RESOURCES);
#undef HEDDLE_NAME
  return "OpenCL error " + std::to_string(code);
}

}  // namespace heddle::opencl
