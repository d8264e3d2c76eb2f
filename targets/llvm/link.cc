#include "targets/llvm/link.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "lld/Common/Driver.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileOutputBuffer.h"
#include "targets/llvm/globals.h"

LLD_HAS_DRIVER(elf)

namespace heddle::cpu {
namespace {

std::string* linked = nullptr;  // Where the link that holds LlvmGlobals() wants its output.

class MemoryOutput final : public llvm::FileOutputBuffer {
 public:
  MemoryOutput(llvm::StringRef path, size_t size) : FileOutputBuffer(path), bytes_(size) {}

  uint8_t* getBufferStart() const override { return bytes_.data(); }
  uint8_t* getBufferEnd() const override { return bytes_.data() + bytes_.size(); }
  size_t getBufferSize() const override { return bytes_.size(); }
  llvm::Error commit() override {
    linked->assign(bytes_.begin(), bytes_.end());
    return llvm::Error::success();
  }

 private:
  mutable std::vector<uint8_t> bytes_;
};

// One archive takes one file descriptor, however many objects there are.
std::unique_ptr<llvm::MemoryBuffer> Archive(std::span<const std::string> objects) {
  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (const std::string& object : objects) {
    members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
  }
  return llvm::cantFail(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                                   llvm::object::Archive::K_GNU,
                                                   /*Deterministic=*/true, /*Thin=*/false));
}

}  // namespace

// LLD calls this in place of FileOutputBuffer::create, by way of a linker flag in BUILD.bazel. That
// function would take over the process's signal handlers, to remove a partly written file.
llvm::Expected<std::unique_ptr<llvm::FileOutputBuffer>> CreateOutput(
    llvm::StringRef path, size_t size,
    unsigned flags) asm("__wrap__ZN4llvm16FileOutputBuffer6createENS_9StringRefEmj");

llvm::Expected<std::unique_ptr<llvm::FileOutputBuffer>> CreateOutput(llvm::StringRef path,
                                                                     size_t size, unsigned flags) {
  return std::make_unique<MemoryOutput>(path, size);
}

absl::StatusOr<std::string> LinkSharedObject(std::span<const std::string> objects) {
  const std::scoped_lock lock(LlvmGlobals());
  const std::unique_ptr<llvm::MemoryBuffer> archive = Archive(objects);
  const std::string_view bytes = archive->getBuffer();
  const int fd = memfd_create("heddle_objects", MFD_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot link the kernels");
  const absl::Cleanup close_input = [&] { close(fd); };
  if (!WriteAll(fd, {&bytes, 1})) {
    return absl::ErrnoToStatus(errno, "cannot link the kernels");
  }

  // No file can have the output's path, so LLD finds no old one to remove.
  const std::string input = absl::StrCat("/proc/self/fd/", fd);
  const char* const arguments[] = {
      "ld.lld",          "--shared",   "--threads=1", "-z", "now", "-o", "/proc/self/kernels.so",
      "--whole-archive", input.c_str()};
  std::string image;
  linked = &image;
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  linked = nullptr;
  if (result.retCode != 0) {
    return absl::InternalError(absl::StrCat("cannot link the kernels: ", messages));
  }
  return image;
}

}  // namespace heddle::cpu
