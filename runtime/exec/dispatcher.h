// Runs a model:
//
//   Dispatcher dispatcher(variants, {.threads = 2});
//   ABSL_RETURN_IF_ERROR(dispatcher.Start());
//   ABSL_ASSIGN_OR_RETURN(std::span<const Tensor> outputs, dispatcher.Run(inputs));

#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/value.h"
#include "runtime/exec/context.h"
#include "runtime/exec/variants.h"

namespace heddle::runtime {

// Gives each of one caller's runs to the first of the model's variants that suits it, and has one
// compiled if none does. A run that a guard ends starts again in another, since nothing that the
// caller can see has changed by then. Weights and state follow from one variant to the next.
class Dispatcher {
 public:
  Dispatcher(std::shared_ptr<Variants> variants, ContextOptions options);

  // This comes before all else. It fails if this machine cannot run the model.
  absl::Status Start() { return SwitchTo(program()); }

  // In place of Start: takes on the threads, the weights and a copy of the state of `parent`.
  absl::Status StartFrom(Dispatcher& parent);

  const std::shared_ptr<Variants>& variants() const { return variants_; }
  // It lists the model's ports and weights.
  const Program& program() const { return variants_->first(); }

  // That of the variant which ran last, for its strings, traffic and profile.
  Context& context() { return *context_; }
  bool runs_first_variant() const { return current_ == &program(); }

  // These are as in Context. A weight may also be an initializer that the model lists as an input,
  // and then have any shape.
  absl::StatusOr<std::span<const Tensor>> Run(std::span<const Tensor> inputs,
                                              std::span<const Tensor> into = {},
                                              const StringTable& texts = {},
                                              const Residence* residence = nullptr);
  absl::Status SetWeight(const std::string& name, HostValue value);
  void Reset() { context_->Reset(); }

 private:
  using Choices = std::map<std::string, int64_t>;

  [[gnu::visibility("hidden")]] bool Suits(const Program& program, std::span<const Tensor> inputs,
                                           const Choices& choices) const;
  // Switches to a variant that agrees with the choices that are `known`, and if it can with those
  // that are `likely`.
  [[gnu::visibility("hidden")]] absl::Status Select(std::span<const Tensor> inputs,
                                                    const Choices& known, Choices likely);
  absl::Status SwitchTo(const Program& program);
  [[gnu::visibility("hidden")]] absl::StatusOr<std::span<const Tensor>> RunElsewhere(
      std::span<const Tensor> inputs, std::span<const Tensor> into, const StringTable& texts,
      const Residence* residence);
  [[gnu::visibility("hidden")]] absl::Status Explain(absl::Status failure,
                                                     std::span<const Tensor> inputs) const;

  std::shared_ptr<Variants> variants_;
  ContextOptions options_;
  std::map<const Program*, Context> contexts_;
  const Program* current_ = nullptr;
  Context* context_ = nullptr;

  std::map<std::string, HostValue> weights_;
  Specialization::Shapes fed_;  // Those of `weights_` that the first variant cannot replace.
  bool must_select_ = false;    // Since `fed_` has changed.
};

}  // namespace heddle::runtime
