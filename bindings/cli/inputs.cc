#include "bindings/cli/inputs.h"

#include <algorithm>
#include <iostream>
#include <random>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/invalid.h"
#include "bindings/cli/convert_input.h"
#include "bindings/cli/npz.h"
#include "compiler/test_folder.h"
#include "runtime/exec/inputs.h"
#include "runtime/exec/value_ports.h"
#include "runtime/format/sizes.h"

namespace heddle::cli {
namespace {

using runtime::NamedTensor;
using runtime::Port;
using runtime::Size;
using runtime::ValuePorts;

bool IsHead(const ValuePorts& input) { return input.contents().role == Role::kHead; }

// Integers are zeros, because they are often indices.
absl::StatusOr<Tensor> GenerateInput(const runtime::Program& program, const runtime::Port& port,
                                     std::mt19937& random) {
  if (IsUnranked(program, port)) {
    return Invalid("input \"", port.name, "\" may have any shape. Give it with --input ", port.name,
                   "=FILE.");
  }
  std::vector<int64_t> shape;
  for (const runtime::NamedSize& dim : port.shape) {
    const runtime::Size& size = program.sizes[dim.size];
    if (size.kind != runtime::Size::Kind::kConstant) {
      return Invalid("input \"", port.name, "\" is ", TypeName(port),
                     ", so its size is not known. Give it ", "with --input ", port.name,
                     "=FILE, or compile with --dim ", dim.name, "=N.");
    }
    shape.push_back(size.value);
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(port.dtype, std::move(shape)));
  if (IsFloat(port.dtype)) {
    std::uniform_real_distribution<double> uniform(-1, 1);
    const int64_t size = tensor.size();
    for (int64_t i = 0; i < size; ++i) StoreFloat(port.dtype, tensor.data(), i, uniform(random));
  } else {
    std::fill_n(tensor.data(), tensor.bytes(), std::byte{0});
  }
  return tensor;
}

class InputGatherer {
 public:
  InputGatherer(Session& session, runtime::Dispatcher& dispatcher, std::vector<ValuePorts> inputs)
      : session_(session),
        dispatcher_(dispatcher),
        program_(dispatcher.program()),
        inputs_(std::move(inputs)) {}

  absl::StatusOr<Inputs> Gather(const InputSources& sources) && {
    for (const InputFile& file : sources.files) ABSL_RETURN_IF_ERROR(AddFile(file));
    if (!sources.data_set.empty()) ABSL_RETURN_IF_ERROR(AddDataSet(sources.data_set));
    bool complete = true;
    for (const ValuePorts& input : inputs_) {
      if (Find(input.name()) != nullptr) continue;
      if (input.kind.optional) {
        ABSL_RETURN_IF_ERROR(Add(input, {.kind = input.kind, .present = false}));
      } else if (IsHead(input)) {
        if (complete) ABSL_RETURN_IF_ERROR(AddOnes(input.contents()));
      } else if (sources.generate && input.kind == ValueKind()) {
        ABSL_ASSIGN_OR_RETURN(Tensor tensor, sources.generate(input.contents()));
        Give(input.name(), std::move(tensor));
      } else {
        complete = false;
      }
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, OrderInputs(program_.inputs, given_));
    return Inputs{std::move(tensors), std::move(texts_)};
  }

 private:
  const Tensor* Find(const std::string& name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &given_[found->second].tensor;
  }

  void Give(const std::string& name, Tensor tensor) {
    positions_.try_emplace(name, given_.size());
    given_.push_back({name, std::move(tensor)});
  }

  absl::Status Add(const ValuePorts& input, const HostValue& value) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                          ToTensors(value, input, program_, texts_));
    for (size_t i = 0; i < tensors.size(); ++i) Give(input.ports[i].name, tensors[i]);
    return absl::OkStatus();
  }

  static absl::Status Convert(const std::string& name, HostValue& value, DType dtype) {
    std::set<std::string> notes;
    for (Tensor& tensor : std::span(value.tensors).subspan(value.kind.map ? 1 : 0)) {
      ABSL_ASSIGN_OR_RETURN(ConvertedInput converted, ConvertInput(name, tensor, dtype));
      tensor = std::move(converted.tensor);
      if (!converted.note.empty()) notes.insert(converted.note);
    }
    for (const std::string& note : notes) std::cerr << "heddle: note: " << note << "\n";
    return absl::OkStatus();
  }

  absl::Status AddFile(const InputFile& file) {
    if (!file.name.empty()) return AddValue(file.name, file);
    if (!file.is_archive()) {
      ABSL_ASSIGN_OR_RETURN(const std::string name, OnlyInput(),
                            _.SetPrepend() << "--input " << file.path << ": ");
      return AddValue(name, file);
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> arrays, ListNpz(file.path));
    for (const std::string& array : arrays)
      ABSL_RETURN_IF_ERROR(AddValue(InputFor(array), {array, file.path}));
    return absl::OkStatus();
  }

  // A gradient's heads do not count.
  absl::StatusOr<std::string> OnlyInput() const {
    std::vector<std::string> names;
    for (const ValuePorts& input : inputs_) {
      if (!IsHead(input)) names.push_back(input.name());
    }
    if (names.size() == 1) return names[0];
    if (names.empty()) return Invalid("the model has no inputs");
    return Invalid("the model has the inputs ", absl::StrJoin(names, ", "),
                   ". Write NAME=FILE, or give them all in one .npz file.");
  }

  // NumPy calls the arrays that it is given no names for arr_0, arr_1 and so on.
  std::string InputFor(const std::string& array) const {
    if (std::ranges::count(inputs_, array, &ValuePorts::name) > 0) return array;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (array == absl::StrCat("arr_", i)) return inputs_[i].name();
    }
    return array;
  }

  // In an archive, the value is the array that `file` names.
  absl::Status AddValue(const std::string& name, const InputFile& file) {
    const auto input = std::ranges::find(inputs_, name, &ValuePorts::name);
    const ValueKind kind = input == inputs_.end() ? ValueKind() : input->kind;
    ABSL_ASSIGN_OR_RETURN(HostValue value, file.is_archive()
                                               ? session_.LoadArray(file.path, file.name)
                                               : session_.LoadValue(file.path, kind));
    if (input != inputs_.end()) {
      ABSL_RETURN_IF_ERROR(Convert(name, value, input->contents().dtype));
      return Add(*input, value);
    }
    if (const auto weight = std::ranges::find(program_.weights, name, &runtime::Weight::name);
        weight != program_.weights.end()) {
      ABSL_RETURN_IF_ERROR(Convert(name, value, weight->dtype));
      return dispatcher_.SetWeight(name, value);
    }
    // Ordering the inputs reports the name, with those that the model has.
    Give(name, value.tensors.front());
    return absl::OkStatus();
  }

  absl::Status AddDataSet(const std::string& data_set) {
    const auto heads = std::ranges::find_if(inputs_, IsHead);
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                          FindValues(data_set, "input", inputs_, heads - inputs_.begin()));
    for (size_t i = 0; i < files.size(); ++i) {
      if (files[i].empty() || Find(inputs_[i].name()) != nullptr) continue;
      ABSL_ASSIGN_OR_RETURN(const HostValue value, session_.LoadValue(files[i], inputs_[i].kind));
      ABSL_RETURN_IF_ERROR(Add(inputs_[i], value));
    }
    return absl::OkStatus();
  }

  // The value of each of the program's sizes, and whether the inputs so far settle it.
  std::pair<std::vector<int64_t>, std::vector<bool>> KnownSizes() const {
    std::vector<int64_t> values(program_.sizes.size());
    std::vector<bool> known(program_.sizes.size());
    for (const Port& port : program_.inputs) {
      const Tensor* tensor = Find(port.name);
      for (size_t d = 0; tensor && d < std::min(port.shape.size(), tensor->shape().size()); ++d) {
        values[port.shape[d].size] = tensor->shape()[d];
        known[port.shape[d].size] = true;
      }
    }
    for (size_t id = 0; id < known.size(); ++id) {
      const Size& size = program_.sizes[id];
      if (size.kind == Size::Kind::kVariable) continue;
      known[id] =
          std::ranges::all_of(std::span(size.operands).first(OperandCount(size.kind)),
                              [&](runtime::SizeId operand) -> bool { return known[operand]; });
    }
    EvaluateSizes(program_.sizes, values);
    return {std::move(values), std::move(known)};
  }

  absl::Status AddOnes(const Port& head) {
    const auto [values, known] = KnownSizes();
    std::vector<int64_t> shape;
    for (const runtime::NamedSize& dim : head.shape) {
      if (!known[dim.size]) {
        return Invalid("input \"", head.name, "\" is ", TypeName(head),
                       ", whose size depends on the data, so ",
                       "it cannot default to ones. Give it with --input ", head.name, "=FILE.");
      }
      shape.push_back(values[dim.size]);
    }
    ABSL_ASSIGN_OR_RETURN(Tensor ones, Tensor::Allocate(head.dtype, std::move(shape)));
    for (int64_t i = 0, size = ones.size(); i < size; ++i)
      StoreFloat(head.dtype, ones.data(), i, 1);
    Give(head.name, std::move(ones));
    return absl::OkStatus();
  }

  Session& session_;
  runtime::Dispatcher& dispatcher_;
  const runtime::Program& program_;
  const std::vector<ValuePorts> inputs_;
  std::vector<NamedTensor> given_;                      // By port.
  absl::flat_hash_map<std::string, size_t> positions_;  // In `given_`.
  StringTable texts_;
};

}  // namespace

absl::StatusOr<runtime::Dispatcher> PrepareFor(std::span<const InputFile> files, Session& session,
                                               const std::string& model) {
  std::set<std::string> names;
  for (const InputFile& file : files) {
    // A mistyped file name should not have to wait for the compiler.
    ABSL_RETURN_IF_ERROR(MapFile(file.path).status());
    if (!file.name.empty()) {
      names.insert(file.name);
    } else if (file.is_archive()) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> arrays, ListNpz(file.path));
      names.insert(arrays.begin(), arrays.end());
    }
  }
  return session.Prepare(model, names);
}

absl::StatusOr<std::string> FirstDataSet(const std::string& model) {
  if (!IsFolder(model)) return "";
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> data_sets, FindDataSets(model));
  return data_sets.empty() ? "" : data_sets.front();
}

absl::StatusOr<Inputs> GatherInputs(const InputSources& sources, Session& session,
                                    runtime::Dispatcher& dispatcher) {
  ABSL_ASSIGN_OR_RETURN(std::vector<ValuePorts> inputs, GroupPorts(dispatcher.program().inputs));
  return InputGatherer(session, dispatcher, std::move(inputs)).Gather(sources);
}

absl::StatusOr<Inputs> InputsForTiming(std::span<const InputFile> files, const std::string& model,
                                       Session& session, runtime::Dispatcher& dispatcher) {
  std::mt19937 random;  // With the default seed, so that each timing sees the same inputs.
  InputSources sources = {.files = files, .generate = [&](const Port& port) {
                            return GenerateInput(dispatcher.program(), port, random);
                          }};
  ABSL_ASSIGN_OR_RETURN(sources.data_set, FirstDataSet(model));
  return GatherInputs(sources, session, dispatcher);
}

}  // namespace heddle::cli
