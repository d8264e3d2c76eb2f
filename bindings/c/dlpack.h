// Converts between DLPack tensors and the runtime's values. heddle.h says how DLPack holds strings,
// sequences and optionals.

#pragma once

#include "absl/status/statusor.h"
#include "base/dtype.h"
#include "base/strings.h"
#include "base/tensor.h"
#include "base/value.h"
#include "heddle/heddle.h"

#pragma GCC visibility push(hidden)
namespace heddle::c_api {

DLDataType ToDataType(DType dtype);

// The result borrows the caller's elements if kernels can read them as they lie, and otherwise has
// a copy. Texts are added to `strings`. An error's message goes after the tensor's name.
absl::StatusOr<Tensor> ImportTensor(const DLTensor& tensor, StringTable& strings);
// A map looks like a sequence, so the caller says which it takes. The value has its own texts.
absl::StatusOr<HostValue> ImportValue(const DLTensor* value, bool is_map);
// This one fails rather than copy. It is for a tensor that is to be written, or is on a GPU.
absl::StatusOr<Tensor> BorrowTensor(const DLTensor& tensor);

// The name of the driver for a type of device, or null if that is not a GPU's.
const char* DriverOf(DLDeviceType type);

// The result shares the elements, and has its own copy of any texts.
absl::StatusOr<DLManagedTensorVersioned*> ExportTensor(const Tensor& tensor,
                                                       const StringTable& strings);
absl::StatusOr<DLManagedTensorVersioned*> ExportValue(const HostValue& value);

}  // namespace heddle::c_api
#pragma GCC visibility pop
