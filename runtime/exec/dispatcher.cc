#include "runtime/exec/dispatcher.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "runtime/exec/inputs.h"

namespace heddle::runtime {
namespace {

// The first few variants trust the names that their inputs bear out. Later ones trust none, so that
// a model whose names are all wrong settles down.
constexpr size_t kTrustingVariants = 3;

std::map<std::string, int64_t> ChoicesOf(const Program& program, int32_t end = INT32_MAX) {
  std::map<std::string, int64_t> choices;
  for (const Guard* guard : GuardsOf(program, end)) choices[guard->choice] = guard->assumed;
  return choices;
}

// Numbers the dimensions that vary in order of first appearance, so that inputs which need the same
// variant have the same patterns.
Specialization::Shapes PatternsOf(const Program& program, std::span<const Tensor> inputs,
                                  bool keep_equalities) {
  Specialization::Shapes patterns;
  std::vector<int64_t> seen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = program.inputs[i];
    if (port.role != Role::kTensor) continue;
    std::vector<int64_t>& pattern = patterns[port.name];
    for (const int64_t size : inputs[i].shape()) {
      const bool may_join = keep_equalities && !IsUnranked(program, port) &&
                            !FixedSize(program, port.shape[pattern.size()]);
      const auto same = may_join ? std::ranges::find(seen, size) : seen.end();
      pattern.push_back(same - seen.begin());
      if (same == seen.end()) seen.push_back(may_join ? size : -1);
    }
  }
  return patterns;
}

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<Variants> variants, ContextOptions options)
    : variants_(std::move(variants)), options_(std::move(options)) {
  options_.workers = Workers::For(options_.threads);
  options_.streams = variants_->streams();
}

absl::Status Dispatcher::StartFrom(Dispatcher& parent) {
  options_.workers = parent.options_.workers;
  ABSL_RETURN_IF_ERROR(SwitchTo(*parent.current_));
  // The parent's variant may not yet be the one that its weights call for.
  for (const auto& [name, value] : parent.weights_) ABSL_RETURN_IF_ERROR(SetWeight(name, value));
  return context_->CopyStateOf(*parent.context_);
}

absl::StatusOr<std::span<const Tensor>> Dispatcher::Run(std::span<const Tensor> inputs,
                                                        std::span<const Tensor> into,
                                                        const StringTable& texts,
                                                        const Residence* residence) {
  const Speculation& speculation = program().speculation;
  const bool goes_by_shapes =
      speculation.trusts_names || !speculation.unranked.empty() || !runs_first_variant();
  if (must_select_ || (goes_by_shapes && !context_->HasSeen(inputs))) {
    ABSL_RETURN_IF_ERROR(CheckDeclaredTypes(program(), inputs));
    ABSL_RETURN_IF_ERROR(Explain(Select(inputs, {}, ChoicesOf(*current_)), inputs));
  }
  absl::StatusOr<std::span<const Tensor>> outputs = context_->Run(inputs, into, texts, residence);
  if (absl::IsAborted(outputs.status())) outputs = RunElsewhere(inputs, into, texts, residence);
  if (outputs.ok()) return outputs;
  return Explain(outputs.status(), inputs);
}

absl::StatusOr<std::span<const Tensor>> Dispatcher::RunElsewhere(std::span<const Tensor> inputs,
                                                                 std::span<const Tensor> into,
                                                                 const StringTable& texts,
                                                                 const Residence* residence) {
  for (Choices known;;) {
    const auto [instruction, value] = context_->miss();
    const std::string& choice = std::get<Guard>(current_->instructions[instruction]).choice;
    if (!known.try_emplace(choice, value).second) {
      return absl::UnimplementedError(absl::StrCat(
          choice, " changes from one iteration of a loop to the next, but a rank depends on it"));
    }
    ABSL_RETURN_IF_ERROR(Select(inputs, known, ChoicesOf(*current_, instruction)));
    absl::StatusOr<std::span<const Tensor>> outputs = context_->Run(inputs, into, texts, residence);
    if (!absl::IsAborted(outputs.status())) return outputs;
  }
}

bool Dispatcher::Suits(const Program& program, std::span<const Tensor> inputs,
                       const Choices& choices) const {
  if (!FitsSpeculation(program, inputs)) return false;
  if (program.weights.size() != this->program().weights.size() + fed_.size()) return false;
  for (const auto& [name, shape] : fed_) {
    const auto weight = std::ranges::find(program.weights, name, &Weight::name);
    if (weight == program.weights.end() || weight->shape != shape) return false;
  }
  return AgreesWith(program, choices);
}

absl::Status Dispatcher::Select(std::span<const Tensor> inputs, const Choices& known,
                                Choices likely) {
  for (const auto& [choice, value] : known) likely[choice] = value;
  const auto suits = [&](const Program& program) { return Suits(program, inputs, known); };
  const Program* found = variants_->Find([&](const Program& program) {
    return !program.speculation.is_stub && Suits(program, inputs, likely);
  });
  if (found == nullptr) found = variants_->Find(suits);
  if (found == nullptr && !variants_->can_compile()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the compiled model has no variant for these inputs",
        known.empty()
            ? ""
            : absl::StrCat(", with which ", known.begin()->first, " is ", known.begin()->second),
        ". Compile it again with --rank or --dim for them, or run it on them before saving it."));
  }
  if (found == nullptr) {
    // Guards that this run has passed need no second guess. Those of an earlier run say little.
    const Specialization wanted = {
        .choices = known.empty() ? known : likely,
        .patterns = PatternsOf(program(), inputs, variants_->List().size() < kTrustingVariants),
        .fed = fed_};
    ABSL_ASSIGN_OR_RETURN(found, variants_->Add(wanted, suits));
  }
  ABSL_RETURN_IF_ERROR(SwitchTo(*found));
  must_select_ = false;
  return absl::OkStatus();
}

absl::Status Dispatcher::SwitchTo(const Program& program) {
  if (&program == current_ && !must_select_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(auto executable, variants_->Load(program));
  Context& next = contexts_.try_emplace(&program, std::move(executable), options_).first->second;
  for (const auto& [name, value] : weights_) {
    ABSL_RETURN_IF_ERROR(next.SetWeight(name, value.tensors.front(), value.strings));
  }
  if (context_ != nullptr && context_ != &next) {
    if (!program.states.empty()) ABSL_RETURN_IF_ERROR(next.CopyStateOf(*context_));
    context_->ForgetStrings();
  }
  current_ = &program;
  context_ = &next;
  return absl::OkStatus();
}

absl::Status Dispatcher::SetWeight(const std::string& name, HostValue value) {
  const Tensor& tensor = value.tensors.front();
  const std::vector<Initializer>& initializers = program().speculation.initializers;
  const auto initializer = std::ranges::find(initializers, name, &Initializer::name);
  const bool is_fed = initializer != initializers.end() && initializer->is_input &&
                      std::ranges::count(program().weights, name, &Weight::name) == 0;
  if (is_fed && tensor.dtype() != initializer->dtype) {
    return Invalid("\"", name, "\" must hold ", Name(initializer->dtype), ", but is ",
                   tensor.TypeName());
  }
  if (is_fed) {
    must_select_ |= !fed_.contains(name) || fed_[name] != tensor.shape();
    fed_[name] = tensor.shape();
  }
  if (!is_fed || !must_select_) {
    ABSL_RETURN_IF_ERROR(context_->SetWeight(name, tensor, value.strings));
  }
  weights_[name] = std::move(value);
  return absl::OkStatus();
}

// Inputs that belie the model's names are more often a mistake than not.
absl::Status Dispatcher::Explain(absl::Status failure, std::span<const Tensor> inputs) const {
  if (!absl::IsInvalidArgument(failure) || !program().speculation.trusts_names ||
      !program().speculation.unranked.empty() || FitsSpeculation(program(), inputs)) {
    return failure;
  }
  return Invalid(failure.message(), ". By the names of the model's dimensions, ",
                 SizesForInputs(program(), inputs).status().message());
}

}  // namespace heddle::runtime
