// A .npy file is refused, or gives a valid tensor that is not much larger than the file.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/limits.h"
#include "base/npy.h"
#include "glog/logging.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using heddle::DType;
  heddle::StringTable strings;
  const absl::StatusOr<heddle::Tensor> tensor =
      heddle::ParseNpy({reinterpret_cast<const char*>(data), size}, &strings);
  if (!tensor.ok()) return 0;

  CHECK_LE(std::ssize(tensor->shape()), heddle::kMaxRank);
  CHECK_LE(static_cast<size_t>(tensor->size()), size);
  for (int64_t i = 0; i < tensor->size(); ++i) {
    const double element = tensor->FloatAt(i);
    if (tensor->dtype() == DType::kBool) CHECK(element == 0 || element == 1);
    if (tensor->dtype() == DType::kString)
      CHECK_EQ(strings.Find(tensor->IntAt(i)).status(), absl::OkStatus());
  }
  return 0;
}
