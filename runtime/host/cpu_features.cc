#include "runtime/host/cpu_features.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#if defined(__x86_64__)
#include <sys/syscall.h>
#include <unistd.h>
// Linux lets a process use AMX only once it has asked: ARCH_REQ_XCOMP_PERM, of XFEATURE_XTILEDATA.
#define X86_GRANTS_AMX() (syscall(SYS_arch_prctl, 0x1023, 18) == 0)
#define X86_HAS(name) (__builtin_cpu_supports(name) != 0)
#define ARM_HAS(word, bit) false
#define HOST_ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define X86_GRANTS_AMX() false
#define X86_HAS(name) false
#define ARM_HAS(word, bit) ((getauxval(word) >> (bit) & 1) != 0)
#define HOST_ARCHITECTURE "aarch64"
#else
#error "Heddle runs on x86-64 and AArch64."
#endif

namespace heddle::runtime {
namespace {

struct Feature {
  const char* name;
  bool present;  // If the host has this architecture.
};

std::vector<Feature> FeaturesOf(std::string_view architecture) {
  if (architecture == "x86_64") {
    static const bool kHasAmx = X86_HAS("amx-tile") && X86_GRANTS_AMX();
    return {{"x87", true},
            {"cx8", true},
            {"cmov", true},
            {"mmx", true},
            {"fxsr", true},
            {"sse", true},
            {"sse2", true},
            {"sse3", X86_HAS("sse3")},
            {"pclmul", X86_HAS("pclmul")},
            {"ssse3", X86_HAS("ssse3")},
            {"fma", X86_HAS("fma")},
            {"cx16", X86_HAS("cx16")},
            {"sse4.1", X86_HAS("sse4.1")},
            {"sse4.2", X86_HAS("sse4.2")},
            {"crc32", X86_HAS("sse4.2")},
            {"movbe", X86_HAS("movbe")},
            {"popcnt", X86_HAS("popcnt")},
            {"xsave", X86_HAS("xsave")},
            {"avx", X86_HAS("avx")},
            {"f16c", X86_HAS("f16c")},
            {"bmi", X86_HAS("bmi")},
            {"avx2", X86_HAS("avx2")},
            {"bmi2", X86_HAS("bmi2")},
            {"avx512f", X86_HAS("avx512f")},
            {"evex512", X86_HAS("avx512f")},
            {"avx512dq", X86_HAS("avx512dq")},
            {"adx", X86_HAS("adx")},
            {"avx512ifma", X86_HAS("avx512ifma")},
            {"avx512cd", X86_HAS("avx512cd")},
            {"avx512bw", X86_HAS("avx512bw")},
            {"avx512vl", X86_HAS("avx512vl")},
            {"avx512vbmi", X86_HAS("avx512vbmi")},
            {"avx512vbmi2", X86_HAS("avx512vbmi2")},
            {"gfni", X86_HAS("gfni")},
            {"avx512vnni", X86_HAS("avx512vnni")},
            {"avx512bitalg", X86_HAS("avx512bitalg")},
            {"avx512vpopcntdq", X86_HAS("avx512vpopcntdq")},
            {"avx512vp2intersect", X86_HAS("avx512vp2intersect")},
            {"avx512fp16", X86_HAS("avx512fp16")},
            {"avxvnni", X86_HAS("avxvnni")},
            {"avx512bf16", X86_HAS("avx512bf16")},
            {"amx-tile", kHasAmx},
            {"amx-int8", kHasAmx && X86_HAS("amx-int8")},
            {"amx-bf16", kHasAmx && X86_HAS("amx-bf16")},
            {"sahf", X86_HAS("sse3")},  // The builtin has no name for it, and it is about as old.
            {"lzcnt", X86_HAS("lzcnt")},
            {"sse4a", X86_HAS("sse4a")},
            {"prfchw", X86_HAS("prfchw")},
            {"64bit", true}};
  }
  if (architecture == "aarch64") {
    return {{"fp-armv8", ARM_HAS(AT_HWCAP, 0)},  {"neon", ARM_HAS(AT_HWCAP, 1)},
            {"crc", ARM_HAS(AT_HWCAP, 7)},       {"lse", ARM_HAS(AT_HWCAP, 8)},
            {"fullfp16", ARM_HAS(AT_HWCAP, 10)}, {"rdm", ARM_HAS(AT_HWCAP, 12)},
            {"rcpc", ARM_HAS(AT_HWCAP, 15)},     {"dotprod", ARM_HAS(AT_HWCAP, 20)},
            {"sve", ARM_HAS(AT_HWCAP, 22)},      {"fp16fml", ARM_HAS(AT_HWCAP, 23)},
            {"sve2", ARM_HAS(AT_HWCAP2, 1)},     {"i8mm", ARM_HAS(AT_HWCAP2, 13)},
            {"bf16", ARM_HAS(AT_HWCAP2, 14)}};
  }
  return {};
}

}  // namespace

std::string_view HostArchitecture() { return HOST_ARCHITECTURE; }

std::vector<std::string> CheckableCpuFeatures(std::string_view architecture) {
  std::vector<std::string> names;
  for (const Feature& feature : FeaturesOf(architecture)) names.emplace_back(feature.name);
  return names;
}

std::vector<std::string> HostCpuFeatures() {
  std::vector<std::string> names;
  for (const Feature& feature : FeaturesOf(HostArchitecture())) {
    if (feature.present) names.emplace_back(feature.name);
  }
  return names;
}

absl::Status CheckCpuSupports(std::string_view architecture,
                              std::span<const std::string> features) {
  if (architecture != HostArchitecture()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the program was compiled for ", architecture, ", but this machine is ",
                     HostArchitecture(), ". Compile the model again for this machine."));
  }
  const std::vector<std::string> present = HostCpuFeatures();
  std::vector<std::string_view> missing;
  for (const std::string& feature : features) {
    if (std::ranges::find(present, feature) == present.end()) missing.push_back(feature);
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the program needs CPU features that this machine lacks: ", absl::StrJoin(missing, ", "),
      ". Compile the model again on this machine, or for an older CPU with --target "
      "llvm:cpu=NAME."));
}

}  // namespace heddle::runtime
