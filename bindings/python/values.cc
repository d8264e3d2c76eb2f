#include "bindings/python/values.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

namespace heddle::python {
namespace {

namespace nb = nanobind;

constexpr DLDataType kString = {kDLOpaqueHandle, 8 * sizeof(HeddleString), 1};
constexpr DLDataType kSequence = {kDLOpaqueHandle, 8 * sizeof(DLTensor*), 1};

bool operator==(DLDataType a, DLDataType b) { return a.code == b.code && a.bits == b.bits; }

DLDataType ToDType(nb::handle dtype) {
  const auto [code, bits] = nb::cast<std::pair<uint8_t, uint8_t>>(dtype);
  return {code, bits, 1};
}

// The address stays valid while `buffer` lives, since it is an array that only we can resize.
void* AddressOf(nb::handle buffer) {
  Py_buffer view;
  if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  void* const address = view.buf;
  PyBuffer_Release(&view);
  return address;
}

// The capsule is not marked as used, so it still frees the tensor.
const DLTensor* BorrowFrom(const nb::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    return &static_cast<DLManagedTensor*>(capsule.data("dltensor"))->dl_tensor;
  }
  const auto* managed = static_cast<DLManagedTensorVersioned*>(capsule.data("dltensor_versioned"));
  // Under another major version, not even the other fields need be where they are here.
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw nb::buffer_error(("its DLPack version is " + std::to_string(managed->version.major) +
                            ", but Heddle reads version 1")
                               .c_str());
  }
  if ((managed->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) != 0 &&
      managed->dl_tensor.dtype.bits < 8) {
    throw nb::buffer_error(
        "its elements are padded to a byte each. Pack them, or give an array of ml_dtypes");
  }
  return &managed->dl_tensor;
}

// As in heddle/_text.py.
constexpr char kEscaped[] = "surrogateescape";

nb::object Own(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// The object keeps the text.
HeddleString TextOf(nb::handle text) {
  Py_ssize_t size = 0;
  if (const char* data =
          nb::isinstance<nb::str>(text) ? PyUnicode_AsUTF8AndSize(text.ptr(), &size) : nullptr)
    return {data, static_cast<size_t>(size)};
  const auto bytes = nb::cast<nb::bytes>(text);
  return {bytes.c_str(), bytes.size()};
}

nb::object FromTensor(const DLTensor& tensor, nb::handle owner) {
  void* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  const size_t size = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());

  if (tensor.dtype == kSequence) {
    nb::list items;
    for (const DLTensor* item : std::span(static_cast<const DLTensor**>(data), size)) {
      items.append(FromTensor(*item, owner));
    }
    return items;
  }
  if (const auto [device, ordinal] = tensor.device; device != kDLCPU) {
    const std::vector<size_t> extents(shape.begin(), shape.end());
    return nb::cast(
        nb::ndarray<nb::array_api>(data, extents.size(), extents.data(), owner, /*strides=*/nullptr,
                                   {tensor.dtype.code, tensor.dtype.bits, 1}, device, ordinal));
  }
  const std::pair dtype(tensor.dtype.code, tensor.dtype.bits);
  if (tensor.dtype == kString) {
    nb::list texts;
    for (const HeddleString& text : std::span(static_cast<HeddleString*>(data), size)) {
      texts.append(
          Own(PyUnicode_DecodeUTF8(text.data, static_cast<Py_ssize_t>(text.size), kEscaped)));
    }
    return nb::make_tuple(dtype, shape, texts);
  }
  const size_t bytes = (size * tensor.dtype.bits + 7) / 8;
  return nb::make_tuple(dtype, shape, nb::ndarray<nb::array_api, uint8_t>(data, {bytes}, owner));
}

void Delete(void* output) noexcept {
  auto* const managed = static_cast<DLManagedTensorVersioned*>(output);
  managed->deleter(managed);
}

}  // namespace

Inputs::Inputs(const nb::list& values) {
  tensors_.reserve(values.size());
  for (const nb::handle value : values) tensors_.push_back(Add(value));
}

const DLTensor* Inputs::Add(nb::handle value) {
  if (value.is_none()) return nullptr;
  if (nb::isinstance<nb::capsule>(value)) return BorrowFrom(nb::borrow<nb::capsule>(value));

  View& view = views_.emplace_front();
  DLTensor& tensor = view.tensor;
  if (nb::isinstance<nb::list>(value)) {
    for (const nb::handle item : nb::borrow<nb::list>(value)) view.items.push_back(Add(item));
    view.shape = {std::ssize(view.items)};
    tensor.dtype = kSequence;
    tensor.data = view.items.data();
  } else {
    const auto dense = nb::cast<nb::tuple>(value);
    view.shape = nb::cast<std::vector<int64_t>>(dense[1]);
    tensor.dtype = ToDType(dense[0]);
    if (tensor.dtype == kString) {
      const auto texts = nb::cast<nb::list>(dense[2]);
      view.strings.reserve(texts.size());
      for (const nb::handle text : texts) view.strings.push_back(TextOf(text));
      tensor.data = view.strings.data();
    } else {
      tensor.data = AddressOf(dense[2]);
    }
  }
  tensor.ndim = static_cast<int32_t>(view.shape.size());
  tensor.shape = view.shape.data();
  return &tensor;
}

nb::list FromOutputs(std::span<DLManagedTensorVersioned* const> outputs) {
  // All get their owners first, so that an exception leaks none.
  std::vector<nb::object> owners;
  owners.reserve(outputs.size());
  for (DLManagedTensorVersioned* output : outputs) {
    owners.push_back(output ? nb::object(nb::capsule(output, Delete)) : nb::none());
  }
  nb::list values;
  for (size_t i = 0; i < outputs.size(); ++i) {
    values.append(outputs[i] ? FromTensor(outputs[i]->dl_tensor, owners[i]) : nb::none());
  }
  return values;
}

nb::capsule CheckDlpack(const nb::capsule& capsule) {
  BorrowFrom(capsule);
  return capsule;
}

nb::list CheckStrings(nb::list texts) {
  for (size_t i = 0, count = texts.size(); i < count; ++i) {
    const nb::object text = texts[i];
    if (nb::isinstance<nb::str>(text)) {
      if (PyUnicode_AsUTF8AndSize(text.ptr(), nullptr) != nullptr) continue;
      PyErr_Clear();
      texts[i] = Own(PyUnicode_AsEncodedString(text.ptr(), "utf-8", kEscaped));
    } else if (!nb::isinstance<nb::bytes>(text)) {
      const nb::str name = text.type().attr("__name__");
      throw nb::type_error(nb::str("an element is {}, not str or bytes").format(name).c_str());
    }
  }
  return texts;
}

nb::object ToDlpack(const nb::tuple& dense) {
  const DLDataType dtype = ToDType(dense[0]);
  const auto shape = nb::cast<std::vector<size_t>>(dense[1]);
  const nb::object elements = dense[2];
  return nb::cast(nb::ndarray<nb::array_api>(AddressOf(elements), shape.size(), shape.data(),
                                             elements, /*strides=*/nullptr,
                                             {dtype.code, dtype.bits, dtype.lanes}));
}

}  // namespace heddle::python
