// A compiled file is refused, or else it can be saved and read again, listed, loaded and planned.
// Stubs stand in for its code, drivers and host functions, and it is never run: like its kernels,
// what its instructions do with memory is taken on trust.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/c/model.h"
#include "glog/logging.h"
#include "runtime/exec/context.h"
#include "runtime/exec/inputs.h"
#include "runtime/format/checksum.h"
#include "runtime/format/program_file.h"

namespace heddle::runtime {
namespace {

// Mends the header's last size and its checksums, which mutation would never get right. The offsets
// are those of runtime/format/program_file.cc.
std::string Sealed(std::string file) {
  constexpr size_t kHeaderBytes = 64;
  file.resize(std::max(file.size(), kHeaderBytes));
  const auto store = [&](size_t offset, auto value) {
    std::memcpy(&file[offset], &value, sizeof(value));
  };
  const std::string_view body = std::string_view(file).substr(kHeaderBytes);
  const std::string_view program = body.substr(0, LoadInt(DType::kU64, &file[16], 0));
  const std::string_view weights = body.substr(program.size());
  store(12, Crc32c(program));
  store(24, uint64_t{weights.size()});
  store(32, Crc32c(weights));
  store(60, Crc32c({file.data(), 60}));
  return file;
}

absl::StatusOr<Programs> Read(std::string_view file) {
  return ReadPrograms(Owned(BorrowBytes(file.data(), file.size())).value());
}

std::string Write(const Programs& programs) {
  std::string file;
  const absl::Status written = WritePrograms(programs, [&](Pieces pieces) {
    for (const std::string_view piece : pieces) file += piece;
    return absl::OkStatus();
  });
  CHECK(written.ok()) << written;
  return file;
}

const HeddleDriver* FindIdleDriver(std::string_view) {
  constexpr auto kSucceed = [](auto...) -> int32_t { return kHeddleDriverOk; };
  constexpr auto kIgnore = [](auto...) {};
  static constexpr HeddleDriver kDriver = {
      .size = sizeof(HeddleDriver),
      .count_devices = [](int32_t* count, HeddleDriverError*) -> int32_t {
        *count = 4;
        return kHeddleDriverOk;
      },
      .describe_device = kSucceed,
      .open_device = kSucceed,
      .close_device = kIgnore,
      .allocate = kSucceed,
      .release = kIgnore,
      .load_module = kSucceed,
      .unload_module = kIgnore,
      .find_kernel = kSucceed,
      .create_queue = kSucceed,
      .destroy_queue = kIgnore,
      .upload = kSucceed,
      .download = kSucceed,
      .copy = kSucceed,
      .launch = kSucceed,
      .finish = kSucceed,
  };
  return &kDriver;
}

const HeddleHostFunction* FindIdleHostFunction(std::string_view) {
  static constexpr HeddleHostFunction kFunction = {sizeof(HeddleHostFunction), [](auto) {}};
  return &kFunction;
}

void Load(Program program) {
  for (Kernel& kernel : program.kernels) {
    if (kernel.device == kHost) kernel.interpreted = [](auto...) { return 0; };
  }
  const auto executable = Executable::Load(program, FindIdleDriver, FindIdleHostFunction);
  if (!executable.ok()) return;
  const Context context(*executable, /*threads=*/1);

  std::vector<Tensor> inputs;
  for (const Port& port : program.inputs) {
    inputs.emplace_back(port.dtype, std::vector<int64_t>(port.shape.size(), 3), nullptr);
  }
  SizesForInputs(program, inputs).IgnoreError();
  if (CheckDeclaredTypes(program, inputs).ok()) FitsSpeculation(program, inputs);
  heddle_model_free(
      c_api::NewModel({std::make_shared<Variants>(Programs{program}, nullptr)}).value_or(nullptr));
}

void Fuzz(std::string_view file) {
  Read(file).IgnoreError();
  const absl::StatusOr<Programs> programs = Read(Sealed(std::string(file)));
  if (!programs.ok()) return;
  const std::string saved = Write(*programs);
  CHECK(Write(Read(saved).value()) == saved);
  for (const Program& program : *programs) Load(program);
}

}  // namespace
}  // namespace heddle::runtime

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  heddle::runtime::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
