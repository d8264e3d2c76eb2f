// Heddle for C++17: heddle.h with destructors and exceptions. That header has the details.
//
//   const heddle::Model model = heddle::Model::Load("model.heddle");
//   heddle::Context context(model);
//   const std::vector<float> x = {1, 2, 3, 4};
//   const std::vector<heddle::Output> y = context.Run({{x.data(), {1, 4}}});
//   std::cout << y[0].data<float>()[0] << "\n";
//
// Code that compiles with this header will with later ones, unless it names `heddle::internal`.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "heddle/heddle.h"

namespace heddle {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  int32_t code() const { return code_; }  // A HeddleErrorCode.

 private:
  int32_t code_;
};

// Names and values: {{"dim", "batch=8"}, {"target", "llvm"}}.
using Options = std::vector<std::pair<std::string, std::string>>;

namespace internal {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(void*)>;

inline void Check(HeddleError* error) {
  const Owned<HeddleError> owned(error, heddle_free);
  if (error != nullptr) throw Error(error->code, error->message);
}

// A zero byte would silently cut a C string short.
inline const char* CString(const std::string& text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw Error(kHeddleInvalidArgument, "a path, a name or an option holds a zero byte");
}

// Returns what `create` makes from `arguments` and the options.
template <typename Handle, typename Function, typename... Arguments>
Handle* Create(Function create, const Options& options, Arguments... arguments) {
  std::vector<HeddleOption> list;
  for (const auto& [name, value] : options) list.push_back({CString(name), CString(value)});
  Handle* handle = nullptr;
  Check(create(arguments..., list.data(), list.size(), &handle));
  return handle;
}

}  // namespace internal

template <typename T>
constexpr DLDataType DataTypeOf() {
  static_assert(std::is_arithmetic_v<T> || std::is_same_v<T, HeddleString>,
                "for other element types, use a DLTensor");
  const DLDataTypeCode code = std::is_same_v<T, bool>       ? kDLBool
                              : std::is_floating_point_v<T> ? kDLFloat
                              : std::is_signed_v<T>         ? kDLInt
                              : std::is_unsigned_v<T>       ? kDLUInt
                                                            : kDLOpaqueHandle;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * sizeof(T)), 1};
}

// One result of a run, which owns its elements.
class Output {
 public:
  explicit Output(DLManagedTensorVersioned* managed) : managed_(managed) {}

  // Null for an absent optional, and for an output that went to a buffer.
  const DLTensor* get() const { return managed_ ? &managed_->dl_tensor : nullptr; }
  // Hands the tensor on to any consumer of DLPack.
  DLManagedTensorVersioned* release() { return managed_.release(); }

  std::vector<int64_t> shape() const { return {tensor().shape, tensor().shape + tensor().ndim}; }

  size_t size() const {
    size_t count = 1;
    for (int32_t axis = 0; axis < tensor().ndim; ++axis) {
      count *= static_cast<size_t>(tensor().shape[axis]);
    }
    return count;
  }

  // Throws unless the elements are of this type.
  template <typename T>
  T* data() const {
    constexpr DLDataType kAsked = DataTypeOf<std::remove_const_t<T>>();
    if (tensor().dtype.code != kAsked.code || tensor().dtype.bits != kAsked.bits) {
      throw Error(kHeddleInvalidArgument, "the output's elements are of another type");
    }
    return static_cast<T*>(tensor().data);
  }

 private:
  struct Deleter {
    void operator()(DLManagedTensorVersioned* managed) const { managed->deleter(managed); }
  };

  const DLTensor& tensor() const {
    if (!managed_) throw Error(kHeddleInvalidArgument, "the output is absent");
    return managed_->dl_tensor;
  }

  std::unique_ptr<DLManagedTensorVersioned, Deleter> managed_;
};

namespace internal {

template <bool is_mutable>
class View {
 public:
  // An absent optional, or no buffer.
  View() = default;

  // Of row-major elements.
  template <typename T>
  View(T* data, std::vector<int64_t> shape) : shape_(std::move(shape)) {
    static_assert(!is_mutable || !std::is_const_v<T>, "a buffer cannot be const");
    using Element = std::remove_const_t<T>;
    own_.data = const_cast<Element*>(data);
    own_.device = {kDLCPU, 0};
    own_.ndim = static_cast<int32_t>(shape_.size());
    own_.dtype = DataTypeOf<Element>();
    own_.shape = shape_.data();
  }

  View(const DLTensor& tensor) : other_(&tensor) {}
  View(const Output& output) : other_(output.get()) {}

  View(const View& view) { *this = view; }
  View& operator=(const View& view) {
    shape_ = view.shape_;
    own_ = view.own_;
    own_.shape = shape_.data();
    other_ = view.other_;
    return *this;
  }

  const DLTensor* get() const { return own_.dtype.lanes == 0 ? other_ : &own_; }

 private:
  std::vector<int64_t> shape_;
  DLTensor own_ = {};
  const DLTensor* other_ = nullptr;
};

}  // namespace internal

// These refer to a caller's tensor, which must outlive them. A buffer's elements are mutable.
using Input = internal::View<false>;
using Buffer = internal::View<true>;

// Immutable. Copies share one model, and any threads may use it at once.
class Model {
 public:
  static Model Load(const std::string& path, const Options& options = {}) {
    return Model(internal::Create<HeddleModel>(heddle_load, options, internal::CString(path)));
  }
  static Model LoadMemory(std::string_view bytes, const Options& options = {}) {
    return Model(
        internal::Create<HeddleModel>(heddle_load_memory, options, bytes.data(), bytes.size()));
  }

  // Takes over `model`.
  explicit Model(HeddleModel* model) : model_(model, heddle_model_free) {}
  const HeddleModel* get() const { return model_.get(); }

  // What these point to lasts as long as the model.
  std::vector<const HeddlePort*> inputs() const {
    return List<const HeddlePort*>(heddle_model_inputs);
  }
  std::vector<const HeddlePort*> outputs() const {
    return List<const HeddlePort*>(heddle_model_outputs);
  }
  std::vector<const HeddlePort*> weights() const {
    return List<const HeddlePort*>(heddle_model_weights);
  }
  std::vector<const HeddlePort*> states() const {
    return List<const HeddlePort*>(heddle_model_states);
  }
  std::vector<const HeddlePort*> initializers() const {
    return List<const HeddlePort*>(heddle_model_initializers);
  }
  std::vector<std::string> warnings() const { return List<std::string>(heddle_model_warnings); }

  // The rest need the compiler's library.
  static Model Compile(const std::string& path, const Options& options = {}) {
    return Model(internal::Create<HeddleModel>(heddle_compile, options, internal::CString(path)));
  }
  static Model CompileMemory(std::string_view bytes, const std::string& name,
                             const Options& options = {}) {
    return Model(internal::Create<HeddleModel>(heddle_compile_memory, options, bytes.data(),
                                               bytes.size(), internal::CString(name)));
  }

  void Save(const std::string& path) const {
    internal::Check(heddle_save(get(), internal::CString(path)));
  }

  std::string SaveMemory() const {
    void* data = nullptr;
    size_t size = 0;
    internal::Check(heddle_save_memory(get(), &data, &size));
    return {internal::Owned<char>(static_cast<char*>(data), heddle_free).get(), size};
  }

  std::string Explain(const std::string& format = "text") const {
    char* text = nullptr;
    internal::Check(heddle_explain(get(), internal::CString(format), &text));
    return internal::Owned<char>(text, heddle_free).get();
  }

 private:
  template <typename T, typename Function>
  std::vector<T> List(Function list) const {
    size_t count = 0;
    const auto* first = list(get(), &count);
    return std::vector<T>(first, first + count);
  }

  std::shared_ptr<HeddleModel> model_;
};

// Runs a model for one thread at a time.
class Context {
 public:
  explicit Context(const Model& model, const Options& options = {})
      : context_(internal::Create<HeddleContext>(heddle_context_create, options, model.get()),
                 heddle_context_free) {
    heddle_model_outputs(model.get(), &output_count_);
    heddle_model_states(model.get(), &state_count_);
  }

  HeddleContext* get() const { return context_.get(); }

  void SetWeight(const std::string& name, const Input& value) {
    internal::Check(heddle_context_set_weight(get(), internal::CString(name), value.get()));
  }

  void Reset() { internal::Check(heddle_context_reset(get())); }

  std::vector<Output> GetState() {
    std::vector<DLManagedTensorVersioned*> results(state_count_);
    std::vector<Output> states;
    states.reserve(results.size());
    internal::Check(heddle_context_get_state(get(), results.data(), results.size()));
    for (DLManagedTensorVersioned* result : results) states.emplace_back(result);
    return states;
  }
  void SetState(const std::vector<Input>& states) {
    internal::Check(heddle_context_set_state(get(), Pointers(states).data(), states.size()));
  }
  void SaveState(const std::string& path) {
    internal::Check(heddle_context_save_state(get(), internal::CString(path)));
  }
  void RestoreState(const std::string& path) {
    internal::Check(heddle_context_restore_state(get(), internal::CString(path)));
  }
  Context Fork() {
    HeddleContext* fork = nullptr;
    internal::Check(heddle_context_fork(get(), &fork));
    return Context(fork, *this);
  }
  void Rewind(int64_t count) { internal::Check(heddle_context_rewind(get(), count)); }
  void Reorder(const std::vector<int64_t>& rows) {
    internal::Check(heddle_context_reorder(get(), rows.data(), rows.size()));
  }
  void Join(Context& other) { internal::Check(heddle_context_join(get(), other.get())); }

  // `buffers` is empty, or has an entry for each output.
  std::vector<Output> Run(const std::vector<Input>& inputs,
                          const std::vector<Buffer>& buffers = {}) {
    std::vector<DLManagedTensorVersioned*> results(buffers.empty() ? output_count_
                                                                   : buffers.size());
    std::vector<Output> outputs;
    outputs.reserve(results.size());  // So that nothing throws once there are results to free.
    internal::Check(heddle_run_into(get(), Pointers(inputs).data(), inputs.size(),
                                    buffers.empty() ? nullptr : Pointers(buffers).data(),
                                    results.data(), results.size()));
    for (DLManagedTensorVersioned* result : results) outputs.emplace_back(result);
    return outputs;
  }

  // Makes the run in progress throw, or else the next. Any thread or signal handler may call this.
  void Cancel() noexcept { heddle_context_cancel(get()); }

  // Runs on tensors that are on a GPU come after the work in this stream of the caller's.
  void SetStream(void* stream) { internal::Check(heddle_context_set_stream(get(), stream)); }

  // Runs call `poll` wherever they could be cancelled. It must not throw. An empty one removes it.
  void SetPoll(std::function<void()> poll) {
    auto held = std::make_unique<Poll>(std::move(poll));
    void (*const call)(void*) = [](void* data) noexcept { (*static_cast<Poll*>(data))(); };
    internal::Check(heddle_context_set_poll(get(), *held ? call : nullptr, held.get()));
    poll_ = std::move(held);
  }

 private:
  using Poll = std::function<void()>;

  Context(HeddleContext* fork, const Context& parent)
      : context_(fork, heddle_context_free),
        output_count_(parent.output_count_),
        state_count_(parent.state_count_) {}

  template <typename T>
  static std::vector<const DLTensor*> Pointers(const std::vector<T>& views) {
    std::vector<const DLTensor*> pointers;
    pointers.reserve(views.size());
    for (const T& view : views) pointers.push_back(view.get());
    return pointers;
  }

  std::unique_ptr<HeddleContext, void (*)(HeddleContext*)> context_;
  size_t output_count_ = 0;
  size_t state_count_ = 0;
  std::unique_ptr<Poll> poll_;  // On the heap, so that it stays where it is if this moves.
};

}  // namespace v1
}  // namespace heddle
