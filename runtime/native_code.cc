#include "runtime/native_code.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/cpu_features.h"
#include "runtime/file.h"

namespace heddle::runtime {
namespace {

constexpr std::string_view kCannotLoad = "cannot load the program's machine code";

absl::Status LastLoaderError() {
  return absl::FailedPreconditionError(absl::StrCat(kCannotLoad, ": ", dlerror()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<NativeCode>> NativeCode::Load(const Code& code) {
  ABSL_RETURN_IF_ERROR(CheckCpuSupports(code.architecture, code.features));

  // An image names no libraries, so that it can be linked for any machine. It finds the math
  // functions in the global scope, where a host such as Python need not have put them.
  if (dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL) == nullptr) return LastLoaderError();

  std::unique_ptr<NativeCode> loaded(new NativeCode);
  loaded->fd_ = memfd_create("heddle_kernels", MFD_CLOEXEC);
  const std::string_view image = code.image;
  if (loaded->fd_ < 0 || !WriteAll(loaded->fd_, {&image, 1})) {
    return absl::ErrnoToStatus(errno, kCannotLoad);
  }
  const std::string path = absl::StrCat("/proc/self/fd/", loaded->fd_);
  loaded->library_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded->library_ == nullptr) return LastLoaderError();
  return loaded;
}

NativeCode::~NativeCode() {
  if (library_ != nullptr) dlclose(library_);
  if (fd_ >= 0) close(fd_);
}

KernelSignature* NativeCode::FindKernel(const std::string& symbol) const {
  return reinterpret_cast<KernelSignature*>(dlsym(library_, symbol.c_str()));
}

}  // namespace heddle::runtime
