// An ONNX model is refused, or becomes a module that verifies. No file outside its folder is read.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/converter.h"
#include "frontends/onnx/importer.h"
#include "glog/logging.h"
#include "ir/analysis/verifier.h"
#include "onnx/onnx_pb.h"
#include "plugins/side_files.h"
#include "tests/fuzz/onnx_folder.h"

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Changes a model field by field, since most changes to its bytes only keep it from parsing.
class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : random_(seed) { Gather(model); }

  void ChangeOneField() {
    if (fields_.empty()) return;
    const auto [message, field] = Pick(fields_);
    const auto& access = *message->GetReflection();
    if (field->is_repeated()) {
      const int last = access.FieldSize(*message, field) - 1;
      const int index = Below(last + 1);
      if (Below(2) == 0) return access.SwapElements(message, field, index, last);
      // The last element is dropped, replaced or followed by another.
      const int choice = Below(3);
      if (choice < 2) access.RemoveLast(message, field);
      if (choice == 0) return;
      const int size = access.FieldSize(*message, field);
      Set(*message, *field);
      if (index < size && access.FieldSize(*message, field) > size) {
        access.SwapElements(message, field, index, size);
      }
    } else {
      Set(*message, *field);
    }
  }

 private:
  struct Field {
    Message* message;
    const FieldDescriptor* field;
  };

  void Gather(Message& message) {
    const auto& access = *message.GetReflection();
    std::vector<const FieldDescriptor*> present;
    access.ListFields(message, &present);
    for (const FieldDescriptor* field : present) {
      fields_.push_back({&message, field});
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) Gather(*access.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
        Gather(*access.MutableRepeatedMessage(&message, field, i));
      }
    }
    if (const auto* node = google::protobuf::DynamicCastMessage<onnx::NodeProto>(&message)) {
      names_.insert(names_.end(), node->input().begin(), node->input().end());
      names_.insert(names_.end(), node->output().begin(), node->output().end());
    }
  }

  // Gives a field another value, or one more if it is repeated.
  void Set(Message& message, const FieldDescriptor& field) {
    const auto& access = *message.GetReflection();
    const bool add = field.is_repeated();
    if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      add ? access.AddInt64(&message, &field, Integer())
          : access.SetInt64(&message, &field, Integer());
    } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT32 && !add) {
      access.SetInt32(&message, &field, Below(onnx::TensorProto::DataType_ARRAYSIZE));
    } else if (field.name() == "op_type") {
      const auto& converters = heddle::frontend::onnx_import::AllConverters();
      const std::string_view op = std::next(converters.begin(), Below(converters.size()))->first;
      access.SetString(&message, &field, std::string(op.substr(op.rfind('.') + 1)));
    } else if (field.type() == FieldDescriptor::TYPE_STRING) {
      add ? access.AddString(&message, &field, Pick(names_))
          : access.SetString(&message, &field, Pick(names_));
    }
  }

  // Small, or near a power of two.
  int64_t Integer() {
    if (Below(2) == 0) return Below(13) - 4;
    const uint64_t magnitude = (uint64_t{1} << Below(64)) - Below(2);
    return static_cast<int64_t>(Below(4) == 0 ? -magnitude : magnitude);
  }

  int Below(size_t end) { return static_cast<int>(random_() % end); }
  template <typename T>
  const T& Pick(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }

  std::minstd_rand random_;
  std::vector<Field> fields_;
  std::vector<std::string> names_ = {"", "data"};
};

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  onnx::ModelProto model;
  if (seed % 4 != 0 && model.ParseFromArray(data, static_cast<int>(size))) {
    Mutator(model, seed).ChangeOneField();
    if (model.SerializeToArray(data, static_cast<int>(capacity))) return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(data, size, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const heddle::OnnxFolder kFolder;
  const auto read_side_file = [](const std::string& name) -> absl::StatusOr<heddle::MappedFile> {
    const auto path = heddle::FindSideFile(kFolder / "model.onnx", kFolder / ".", name);
    if (!path.ok()) return path.status();
    auto file = heddle::MapFile(*path);
    CHECK(!file.ok() || (kFolder / name.c_str()).lexically_normal() == kFolder / "data") << name;
    return file;
  };
  heddle::Speculation speculation;
  std::vector<std::string> nodes;
  const auto module = heddle::frontend::onnx_import::ImportModel(
      kFolder / "model.onnx", {reinterpret_cast<const char*>(data), size},
      {.speculation = &speculation, .source_nodes = &nodes, .read_side_file = read_side_file});
  if (module.ok()) CHECK_EQ(heddle::ir::Verify(*module), absl::OkStatus());
  return 0;
}
