#include "bindings/c/dlpack.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "bindings/c/errors.h"

namespace heddle::c_api {
namespace {

constexpr DLDataType kStringType = {kDLOpaqueHandle, 8 * sizeof(HeddleString), 1};
constexpr DLDataType kSequenceType = {kDLOpaqueHandle, 8 * sizeof(const DLTensor*), 1};

struct TypePair {
  DType ours;
  DLDataType theirs;
};

constexpr TypePair kTypes[] = {
    {DType::kF32, {kDLFloat, 32, 1}},
    {DType::kF16, {kDLFloat, 16, 1}},
    {DType::kF64, {kDLFloat, 64, 1}},
    {DType::kBF16, {kDLBfloat, 16, 1}},
    {DType::kI64, {kDLInt, 64, 1}},
    {DType::kI32, {kDLInt, 32, 1}},
    {DType::kI16, {kDLInt, 16, 1}},
    {DType::kI8, {kDLInt, 8, 1}},
    {DType::kI4, {kDLInt, 4, 1}},
    {DType::kI2, {kDLInt, 2, 1}},
    {DType::kU64, {kDLUInt, 64, 1}},
    {DType::kU32, {kDLUInt, 32, 1}},
    {DType::kU16, {kDLUInt, 16, 1}},
    {DType::kU8, {kDLUInt, 8, 1}},
    {DType::kU4, {kDLUInt, 4, 1}},
    {DType::kU2, {kDLUInt, 2, 1}},
    {DType::kBool, {kDLBool, 8, 1}},
    {DType::kF4E2M1, {kDLFloat4_e2m1fn, 4, 1}},
    {DType::kF8E4M3FN, {kDLFloat8_e4m3fn, 8, 1}},
    {DType::kF8E4M3FNUZ, {kDLFloat8_e4m3fnuz, 8, 1}},
    {DType::kF8E5M2, {kDLFloat8_e5m2, 8, 1}},
    {DType::kF8E5M2FNUZ, {kDLFloat8_e5m2fnuz, 8, 1}},
    {DType::kF8E8M0, {kDLFloat8_e8m0fnu, 8, 1}},
    {DType::kString, kStringType},
};

bool IsSame(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

absl::StatusOr<DType> FromDataType(DLDataType type) {
  for (const auto& [ours, theirs] : kTypes) {
    if (IsSame(type, theirs)) return ours;
  }
  if (IsSame(type, kSequenceType)) return Invalid("is a sequence, but must be a tensor");
  return Invalid("has an element type that Heddle lacks: DLPack's code ", int{type.code}, ", with ",
                 int{type.bits}, " bits and ", type.lanes, " lanes");
}

// A caller's tensor, once it has been checked.
class Layout {
 public:
  // `dtype` need only be no wider than the elements.
  static absl::StatusOr<Layout> Of(const DLTensor& tensor, DType dtype,
                                   bool may_be_on_gpu = false) {
    const DLDeviceType device = tensor.device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost &&
        !(may_be_on_gpu && DriverOf(device))) {
      return absl::UnimplementedError(absl::StrCat("is on DLPack's device type ", device,
                                                   ", but must be in the host's memory (kDLCPU)"));
    }
    if (tensor.ndim < 0) return Invalid("has ", tensor.ndim, " dimensions");
    if (tensor.ndim > 0 && tensor.shape == nullptr) return Invalid("has a null shape");
    const Layout layout(tensor);
    if (const absl::StatusOr<int64_t> bytes = CheckedByteSize(dtype, layout.shape()); !bytes.ok()) {
      return Invalid("has an impossible shape: ", bytes.status().message());
    }
    if (tensor.data == nullptr && !layout.empty()) return Invalid("has null data");
    if (tensor.dtype.bits < 8 && !layout.IsRowMajor()) {
      return Invalid("has elements of under a byte, so it must be row-major");
    }
    return layout;
  }

  std::span<const int64_t> shape() const { return {tensor_.shape, tensor_.shape + tensor_.ndim}; }
  std::vector<int64_t> CopyShape() const { return {shape().begin(), shape().end()}; }
  bool empty() const { return std::ranges::count(shape(), 0) > 0; }

  // Whether kernels can use the elements as they lie.
  bool IsDense() const {
    return IsRowMajor() && reinterpret_cast<uintptr_t>(data()) % width() == 0;
  }
  Tensor Borrow(DType dtype) const { return {dtype, CopyShape(), Storage(Storage(), data())}; }

  // Copies the elements in row-major order.
  void CopyTo(void* destination) const {
    if (empty()) return;
    // The innermost dimensions that lie end to end are copied as one run.
    const int outer = FirstRowMajorAxis();
    int64_t run = width();
    for (const int64_t dim : shape().subspan(outer)) run *= dim;

    const std::byte* const from = data();
    const int64_t element_bytes = width();
    const int64_t* const dims = tensor_.shape;
    std::vector<int64_t> index(outer);
    auto* to = static_cast<std::byte*>(destination);
    for (int64_t offset = 0;; to += run) {
      // A constant size makes the commonest case one move.
      if (run == 4) {
        std::memcpy(to, from + offset * element_bytes, 4);
      } else {
        std::memcpy(to, from + offset * element_bytes, run);
      }
      int axis = outer - 1;
      for (; axis >= 0 && ++index[axis] == dims[axis]; --axis) {
        offset -= (std::exchange(index[axis], 0) - 1) * tensor_.strides[axis];
      }
      if (axis < 0) return;
      offset += tensor_.strides[axis];
    }
  }

  template <typename Element>
  std::vector<Element> CopyElements() const {
    std::vector<Element> elements(Tensor(DType::kU8, CopyShape(), nullptr).size());
    CopyTo(elements.data());
    return elements;
  }

 private:
  explicit Layout(const DLTensor& tensor) : tensor_(tensor) {}

  int64_t width() const { return std::max(tensor_.dtype.bits / 8, 1); }

  // Never null, since to the runtime a tensor without storage is no tensor.
  std::byte* data() const {
    alignas(kCacheLineBytes) static std::byte nothing;
    return empty() ? &nothing : static_cast<std::byte*>(tensor_.data) + tensor_.byte_offset;
  }

  bool IsRowMajor() const { return empty() || FirstRowMajorAxis() == 0; }

  int FirstRowMajorAxis() const {
    if (tensor_.strides == nullptr) return 0;
    int64_t expected = 1;
    for (int axis = tensor_.ndim - 1; axis >= 0; expected *= shape()[axis--]) {
      if (shape()[axis] != 1 && tensor_.strides[axis] != expected) return axis + 1;
    }
    return 0;
  }

  const DLTensor& tensor_;
};

// What the `manager_ctx` of an output points to.
struct Output {
  static std::unique_ptr<Output> New(DLDataType dtype, std::span<const int64_t> shape) {
    auto output = std::make_unique<Output>();
    const auto rank = static_cast<int32_t>(shape.size());
    output->dims.resize(2 * shape.size());
    int64_t* const own_shape = output->dims.data();
    int64_t* const strides = std::ranges::copy(shape, own_shape).out;
    uint64_t stride = 1;  // It may wrap if the tensor is empty.
    for (int axis = rank - 1; axis >= 0; stride *= shape[axis--]) {
      strides[axis] = static_cast<int64_t>(stride);
    }
    output->managed = {
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = output.get(),
        .deleter =
            [](DLManagedTensorVersioned* self) { delete static_cast<Output*>(self->manager_ctx); },
        .dl_tensor = {nullptr, {kDLCPU, 0}, rank, dtype, own_shape, strides, 0}};
    return output;
  }

  DLManagedTensorVersioned managed;
  absl::InlinedVector<int64_t, 8> dims;  // The shape, and then the strides.
  std::shared_ptr<void> elements;
};

struct Strings {
  std::string texts;  // End to end, each with a zero after it.
  std::vector<HeddleString> elements;
};

struct Sequence {
  std::vector<std::unique_ptr<Output>> tensors;
  std::vector<const DLTensor*> elements;
};

absl::StatusOr<std::unique_ptr<Output>> NewOutput(const Tensor& tensor, const StringTable& table) {
  std::unique_ptr<Output> output = Output::New(ToDataType(tensor.dtype()), tensor.shape());
  if (tensor.dtype() == DType::kString) {
    const auto strings = std::make_shared<Strings>();
    strings->elements.reserve(tensor.size());
    for (const int64_t handle :
         std::span(reinterpret_cast<const int64_t*>(tensor.data()), tensor.size())) {
      ABSL_ASSIGN_OR_RETURN(const std::string_view text, table.Find(handle));
      strings->texts.append(text).push_back('\0');
      strings->elements.push_back({nullptr, text.size()});
    }
    for (const char* next = strings->texts.data(); HeddleString& text : strings->elements)
      text.data = std::exchange(next, next + text.size + 1);
    output->elements = {strings, strings->elements.data()};
  } else {
    output->elements = tensor.storage();
  }
  output->managed.dl_tensor.data = output->elements.get();
  return output;
}

}  // namespace

DLDataType ToDataType(DType dtype) {
  return std::ranges::find(kTypes, dtype, &TypePair::ours)->theirs;
}

absl::StatusOr<Tensor> ImportTensor(const DLTensor& tensor, StringTable& strings) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, FromDataType(tensor.dtype));
  ABSL_ASSIGN_OR_RETURN(const Layout layout, Layout::Of(tensor, dtype));
  if (dtype != DType::kString && layout.IsDense()) return layout.Borrow(dtype);

  ABSL_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(dtype, layout.CopyShape()),
                        _.SetPrepend() << "cannot be copied: ");
  if (dtype != DType::kString) {
    layout.CopyTo(copy.data());
    return copy;
  }
  for (int64_t i = 0; const auto& [data, size] : layout.CopyElements<HeddleString>()) {
    if (data == nullptr && size > 0) return Invalid("has a string with null data");
    StoreInt(dtype, copy.data(), i++, strings.Add({data, size}));
  }
  return copy;
}

absl::StatusOr<HostValue> ImportValue(const DLTensor* value, bool is_map) {
  if (value == nullptr) return HostValue{.kind = {.optional = true}, .present = false};
  HostValue imported = {.kind = {.sequence = IsSame(value->dtype, kSequenceType)}};
  std::vector<const DLTensor*> tensors = {value};
  if (imported.kind.sequence) {
    ABSL_ASSIGN_OR_RETURN(const Layout layout, Layout::Of(*value, DType::kI64));
    if (value->ndim != 1) return Invalid("is a sequence, so it must have one dimension");
    tensors = layout.CopyElements<const DLTensor*>();
  }
  for (const DLTensor* tensor : tensors) {
    if (tensor == nullptr) return Invalid("holds a null tensor");
    ABSL_ASSIGN_OR_RETURN(imported.tensors.emplace_back(), ImportTensor(*tensor, imported.strings),
                          _.SetPrepend() << (tensor == value ? "" : "holds a tensor that "));
  }
  if (is_map && tensors.size() == 2) imported.kind = {.map = true};
  return imported;
}

const char* DriverOf(DLDeviceType type) {
  return type == kDLCUDA ? "cuda" : type == kDLROCM ? "rocm" : nullptr;
}

absl::StatusOr<Tensor> BorrowTensor(const DLTensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, FromDataType(tensor.dtype));
  ABSL_ASSIGN_OR_RETURN(const Layout layout, Layout::Of(tensor, dtype, /*may_be_on_gpu=*/true));
  if (dtype == DType::kString) return Invalid("cannot hold strings");
  if (!layout.IsDense()) return Invalid("must be row-major, and aligned to its element's size");
  return layout.Borrow(dtype);
}

absl::StatusOr<DLManagedTensorVersioned*> ExportTensor(const Tensor& tensor,
                                                       const StringTable& strings) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Output> output, NewOutput(tensor, strings));
  return &output.release()->managed;
}

absl::StatusOr<DLManagedTensorVersioned*> ExportValue(const HostValue& value) {
  const StringTable& strings = value.strings;
  if (!value.present) return nullptr;
  if (!value.kind.sequence && !value.kind.map) return ExportTensor(value.tensors.front(), strings);

  const auto sequence = std::make_shared<Sequence>();
  for (const Tensor& tensor : value.tensors) {
    ABSL_ASSIGN_OR_RETURN(sequence->tensors.emplace_back(), NewOutput(tensor, strings));
    sequence->elements.push_back(&sequence->tensors.back()->managed.dl_tensor);
  }
  const int64_t length = std::ssize(value.tensors);
  std::unique_ptr<Output> output = Output::New(kSequenceType, {&length, 1});
  output->managed.dl_tensor.data = sequence->elements.data();
  output->elements = sequence;
  return &output.release()->managed;
}

}  // namespace heddle::c_api
