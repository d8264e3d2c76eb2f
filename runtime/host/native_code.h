#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// A program's machine code, loaded into this process without touching the file system.
class NativeCode {
 public:
  // Fails before any of the code runs if this CPU cannot run all of it.
  static absl::StatusOr<std::unique_ptr<NativeCode>> Load(const Code& code);

  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;
  ~NativeCode();

  // Returns a function that is valid as long as this object, or null if there is no such symbol.
  KernelSignature* FindKernel(const std::string& symbol) const;

 private:
  NativeCode() = default;

  void* library_ = nullptr;
};

}  // namespace heddle::runtime
