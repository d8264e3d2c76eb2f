#include "runtime/host/native_code.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "runtime/host/cpu_features.h"

namespace heddle::runtime {
namespace {

constexpr std::string_view kCannotLoad = "cannot load the program's machine code";

// The dynamic loader takes a path that it has seen for the library that it loaded from there, and
// descriptors' numbers come round again. So this path also spells out the file's inode, bit by bit,
// in steps that lead nowhere.
std::string PathOfItsOwn(int fd, ino_t inode) {
  std::string path = "/proc/self/fd/";
  for (; inode != 0; inode /= 2) path += inode % 2 == 0 ? "/" : "./";
  return absl::StrCat(path, fd);
}

absl::Status LastLoaderError() {
  return absl::FailedPreconditionError(absl::StrCat(kCannotLoad, ": ", dlerror()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<NativeCode>> NativeCode::Load(const Code& code) {
  ABSL_RETURN_IF_ERROR(CheckCpuSupports(code.architecture, code.features));

  // An image names no libraries, so that it can be linked for any machine. It finds the math
  // functions in the global scope, where a host such as Python need not have put them.
  if (dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL) == nullptr) return LastLoaderError();

  const int fd = memfd_create("heddle_kernels", MFD_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, kCannotLoad);
  const absl::Cleanup close_file = [fd] { close(fd); };
  const std::string_view image = code.image;
  struct stat info;
  if (!WriteAll(fd, {&image, 1}) || fstat(fd, &info) != 0) {
    return absl::ErrnoToStatus(errno, kCannotLoad);
  }
  std::unique_ptr<NativeCode> loaded(new NativeCode);
  loaded->library_ = dlopen(PathOfItsOwn(fd, info.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded->library_ == nullptr) return LastLoaderError();
  return loaded;
}

NativeCode::~NativeCode() {
  if (library_ != nullptr) dlclose(library_);
}

KernelSignature* NativeCode::FindKernel(const std::string& symbol) const {
  return reinterpret_cast<KernelSignature*>(dlsym(library_, symbol.c_str()));
}

}  // namespace heddle::runtime
