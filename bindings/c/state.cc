// Reading and editing a context's state.

#include <algorithm>
#include <span>
#include <vector>

#include "absl/status/status_macros.h"
#include "bindings/c/context.h"
#include "bindings/c/dlpack.h"
#include "bindings/c/errors.h"
#include "runtime/exec/state_edits.h"

namespace heddle::c_api {
namespace {

using runtime::Context;

HeddleError* Edit(HeddleContext* context, const Argument& needed,
                  absl::FunctionRef<absl::Status(Context&)> edit) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({needed}));
    return Use(context, [&](runtime::Dispatcher& model) { return edit(model.context()); });
  });
}

absl::Status Export(Context& context, std::span<DLManagedTensorVersioned*> exported) {
  if (const size_t count = context.program().states.size(); exported.size() != count)
    return Invalid("the model has ", count, " states, but got ", exported.size());
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> states, GetState(context));
  for (size_t i = 0; i < states.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(exported[i], ExportTensor(states[i], {}));
  }
  return absl::OkStatus();
}

absl::Status Import(Context& context, std::span<const DLTensor* const> given) {
  std::vector<Tensor> states;
  StringTable texts;
  for (const DLTensor* tensor : given) {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"a state", tensor}}));
    ABSL_ASSIGN_OR_RETURN(states.emplace_back(), ImportTensor(*tensor, texts),
                          _.SetPrepend() << "a state ");
  }
  return SetState(context, states);
}

}  // namespace

extern "C" {

HeddleError* heddle_context_reset(HeddleContext* context) {
  return Edit(context, {"context", context}, [](Context& own) {
    own.Reset();
    return absl::OkStatus();
  });
}

HeddleError* heddle_context_get_state(HeddleContext* context, DLManagedTensorVersioned** states,
                                      size_t count) {
  if (states != nullptr) std::fill_n(states, count, nullptr);
  return Edit(context, {"states", states, count},
              [&](Context& own) { return Export(own, {states, count}); });
}

HeddleError* heddle_context_set_state(HeddleContext* context, const DLTensor* const* states,
                                      size_t count) {
  return Edit(context, {"states", states, count},
              [&](Context& own) { return Import(own, {states, count}); });
}

HeddleError* heddle_context_save_state(HeddleContext* context, const char* path) {
  return Edit(context, {"path", path}, [&](Context& own) { return SaveState(own, path); });
}

HeddleError* heddle_context_restore_state(HeddleContext* context, const char* path) {
  return Edit(context, {"path", path}, [&](Context& own) { return RestoreState(own, path); });
}

HeddleError* heddle_context_rewind(HeddleContext* context, int64_t count) {
  return Edit(context, {"context", context}, [&](Context& own) { return Rewind(own, count); });
}

HeddleError* heddle_context_reorder(HeddleContext* context, const int64_t* rows, size_t count) {
  return Edit(context, {"rows", rows, count},
              [&](Context& own) { return Reorder(own, {rows, count}); });
}

HeddleError* heddle_context_join(HeddleContext* context, HeddleContext* other) {
  return Guard([&] {
    return Use(context, [&](runtime::Dispatcher& own) {
      if (other == context) return Join(own.context(), own.context());
      return Use(other, [&](runtime::Dispatcher& theirs) {
        if (own.variants() != theirs.variants()) return Invalid("the contexts are of two models");
        return Join(own.context(), theirs.context());
      });
    });
  });
}

}  // extern "C"
}  // namespace heddle::c_api
