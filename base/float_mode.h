#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace heddle {

// While one of these lives, its thread does IEEE 754's default arithmetic: it rounds to nearest,
// keeps subnormals and traps nothing, whatever mode the caller or some library has set. Threads
// that it starts inherit that. It is far cheaper than fegetenv, which also saves the x87's state.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs()) Write(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) Write(callers_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kDefault = _MM_MASK_MASK;
  static constexpr uint64_t kStickyFlags = _MM_EXCEPT_MASK;
  static uint64_t Read() { return _mm_getcsr(); }
  static void Write(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kStickyFlags = 0;
  static uint64_t Read() { return __builtin_arm_rsr64("fpcr"); }
  static void Write(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

  bool differs() const { return (callers_ & ~kStickyFlags) != kDefault; }

  const uint64_t callers_ = Read();
};

}  // namespace heddle
