// The extension `heddle._native`: the C API, function for function. heddle/_native.pyi has its
// types. Text crosses as bytes, because neither paths nor a model's names need be UTF-8.

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "bindings/python/signals.h"
#include "bindings/python/values.h"
#include "heddle/heddle.h"

namespace heddle::python {
namespace {

namespace nb = nanobind;

template <auto kFree>
struct Freer {
  void operator()(auto* pointer) const { kFree(pointer); }
};

template <typename T, auto kFree = heddle_free>
using Owned = std::unique_ptr<T, Freer<kFree>>;

struct Model {
  Owned<HeddleModel, heddle_model_free> handle;
};

struct Context {
  Owned<HeddleContext, heddle_context_free> handle;
  size_t output_count = 0;
  size_t state_count = 0;
};

using Options = std::vector<std::pair<nb::bytes, nb::bytes>>;

// Has whatever this thread compiles meanwhile heed signals, and tell `function` unless it is None.
class Watch {
 public:
  explicit Watch(nb::handle function = nb::none()) {
    heddle_set_progress(ReportProgress, function.is_none() ? nullptr : function.ptr());
  }
  ~Watch() { heddle_set_progress(nullptr, nullptr); }
};

// Calls `function` without the GIL, and raises its error. The arguments are evaluated with it.
void Call(auto function, auto... arguments) {
  Owned<HeddleError> error;
  {
    const nb::gil_scoped_release unlocked;
    error.reset(function(arguments...));
  }
  if (error == nullptr) return;
  if (PyErr_Occurred()) throw nb::python_error();  // A signal handler's, which ended the run.
  const char* const name = error->code == kHeddleCancelled ? "CancelledError" : "Error";
  const nb::object type = nb::module_::import_("heddle").attr(name);
  const nb::object message = nb::bytes(error->message).attr("decode")("utf-8", "backslashreplace");
  PyErr_SetObject(type.ptr(), message.ptr());
  throw nb::python_error();
}

// Raises ValueError if `text` holds a zero byte, which would cut it short.
const char* CString(const nb::bytes& text) {
  char* data = nullptr;
  if (PyBytes_AsStringAndSize(text.ptr(), &data, nullptr) != 0) throw nb::python_error();
  return data;
}

// Calls a function whose last parameters are options and a place for the handle that it makes.
template <typename Handle>
Handle Create(auto function, const Options& options, auto... arguments) {
  std::vector<HeddleOption> list;
  for (const auto& [name, value] : options) list.push_back({CString(name), CString(value)});
  typename Handle::pointer handle = nullptr;
  Call(function, arguments..., list.data(), list.size(), &handle);
  return Handle(handle);
}

Model CreateModel(auto function, const Options& options, auto... arguments) {
  return {Create<decltype(Model::handle)>(function, options, arguments...)};
}

Model Compile(const nb::bytes& path, const Options& options, nb::handle progress) {
  const Watch watch(progress);
  return CreateModel(heddle_compile, options, CString(path));
}

Model CompileMemory(const nb::bytes& data, const nb::bytes& name, const Options& options,
                    nb::handle progress) {
  const Watch watch(progress);
  return CreateModel(heddle_compile_memory, options, data.data(), data.size(), CString(name));
}

Model Load(const nb::bytes& path, const Options& options) {
  return CreateModel(heddle_load, options, CString(path));
}

Model LoadMemory(const nb::bytes& data, const Options& options) {
  return CreateModel(heddle_load_memory, options, data.data(), data.size());
}

nb::object ToPython(const char* text) { return nb::bytes(text); }

nb::object ToPython(const HeddlePort* port) {
  const auto spell = [](DLDataType dtype) { return nb::cast(std::pair(dtype.code, dtype.bits)); };
  nb::list dims;
  for (int32_t d = 0; d < port->ndim; ++d) {
    dims.append(port->shape[d] < 0 ? ToPython(port->dim_names[d]) : nb::cast(port->shape[d]));
  }
  return nb::make_tuple(ToPython(port->name), spell(port->dtype),
                        port->ndim < 0 ? nb::none() : nb::object(dims), port->is_sequence,
                        port->is_optional, port->is_map ? spell(port->key_dtype) : nb::none());
}

template <auto kGet>
nb::list List(const Model& model) {
  size_t count = 0;
  const auto* const first = kGet(model.handle.get(), &count);
  nb::list list;
  for (const auto* item : std::span(first, count)) list.append(ToPython(item));
  return list;
}

void Save(const Model& model, const nb::bytes& path) {
  const Watch watch;
  Call(heddle_save, model.handle.get(), CString(path));
}

nb::bytes SaveMemory(const Model& model) {
  void* data = nullptr;
  size_t size = 0;
  const Watch watch;
  Call(heddle_save_memory, model.handle.get(), &data, &size);
  return nb::bytes(Owned<void>(data).get(), size);
}

nb::bytes Explain(const Model& model, const nb::bytes& format) {
  char* text = nullptr;
  Call(heddle_explain, model.handle.get(), CString(format), &text);
  return nb::bytes(Owned<char>(text).get());
}

Context CreateContext(const Model& model, const Options& options) {
  Context context = {
      Create<decltype(Context::handle)>(heddle_context_create, options, model.handle.get())};
  heddle_model_outputs(model.handle.get(), &context.output_count);
  heddle_model_states(model.handle.get(), &context.state_count);
  Call(heddle_context_set_poll, context.handle.get(), PollSignals, context.handle.get());
  return context;
}

void SetWeight(Context& context, const nb::bytes& name, nb::handle value) {
  nb::list values;
  values.append(value);
  const Inputs inputs(values);
  Call(heddle_context_set_weight, context.handle.get(), CString(name), inputs.tensors().front());
}

nb::list Run(Context& context, const nb::list& values, bool reset) {
  const Inputs inputs(values);
  std::vector<DLManagedTensorVersioned*> outputs(context.output_count);
  const Watch watch;
  RestartSignalTimer();
  Call([&] {
    HeddleError* const error = reset ? heddle_context_reset(context.handle.get()) : nullptr;
    return error ? error
                 : heddle_run(context.handle.get(), inputs.tensors().data(),
                              inputs.tensors().size(), outputs.data(), outputs.size());
  });
  return FromOutputs(outputs);
}

Context Fork(Context& parent) {
  HeddleContext* handle = nullptr;
  Call(heddle_context_fork, parent.handle.get(), &handle);
  Context fork = {decltype(Context::handle)(handle), parent.output_count, parent.state_count};
  Call(heddle_context_set_poll, handle, PollSignals, handle);
  return fork;
}

nb::list GetState(Context& context) {
  std::vector<DLManagedTensorVersioned*> states(context.state_count);
  Call(heddle_context_get_state, context.handle.get(), states.data(), states.size());
  return FromOutputs(states);
}

void SetState(Context& context, const nb::list& values) {
  const Inputs states(values);
  Call(heddle_context_set_state, context.handle.get(), states.tensors().data(),
       states.tensors().size());
}

template <auto kFunction>
void WithPath(Context& context, const nb::bytes& path) {
  Call(kFunction, context.handle.get(), CString(path));
}

void Reset(Context& context) { Call(heddle_context_reset, context.handle.get()); }

void Rewind(Context& context, int64_t count) {
  Call(heddle_context_rewind, context.handle.get(), count);
}

void Reorder(Context& context, const std::vector<int64_t>& rows) {
  Call(heddle_context_reorder, context.handle.get(), rows.data(), rows.size());
}

void Join(Context& context, Context& other) {
  Call(heddle_context_join, context.handle.get(), other.handle.get());
}

void Cancel(Context& context) { heddle_context_cancel(context.handle.get()); }

void Define(nb::module_& module) {
  // A model that a daemon thread or a cycle still holds at exit is no leak.
  nb::set_leak_warnings(false);

  module.def("version", heddle_version)
      .def("compile", Compile, nb::arg(), nb::arg(), nb::arg().none())
      .def("compile_memory", CompileMemory, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("load", Load)
      .def("load_memory", LoadMemory)
      .def("check_dlpack", CheckDlpack)
      .def("check_strings", CheckStrings)
      .def("to_dlpack", ToDlpack);
  nb::class_<Model>(module, "Model")
      .def("inputs", List<heddle_model_inputs>)
      .def("outputs", List<heddle_model_outputs>)
      .def("weights", List<heddle_model_weights>)
      .def("states", List<heddle_model_states>)
      .def("initializers", List<heddle_model_initializers>)
      .def("warnings", List<heddle_model_warnings>)
      .def("save", Save)
      .def("save_memory", SaveMemory)
      .def("explain", Explain)
      .def("create_context", CreateContext);
  nb::class_<Context>(module, "Context")
      .def("set_weight", SetWeight)
      .def("run", Run)
      .def("fork", Fork)
      .def("get_state", GetState)
      .def("set_state", SetState)
      .def("save_state", WithPath<heddle_context_save_state>)
      .def("restore_state", WithPath<heddle_context_restore_state>)
      .def("reset", Reset)
      .def("rewind", Rewind)
      .def("reorder", Reorder)
      .def("join", Join)
      .def("cancel", Cancel);
}

}  // namespace
}  // namespace heddle::python

NB_MODULE(_native, module) { heddle::python::Define(module); }
