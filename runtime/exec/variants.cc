#include "runtime/exec/variants.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/exec/streams.h"
#include "runtime/format/verify_program.h"
#include "runtime/host/cpu_features.h"

namespace heddle::runtime {
namespace {

const Constant* FindEqual(const Constant& constant, const std::vector<const Program*>& programs) {
  for (const Program* program : programs) {
    for (const Constant& other : program->constants) {
      if (other.bytes == constant.bytes && constant.bytes > 0 &&
          std::memcmp(other.storage.get(), constant.storage.get(), constant.bytes) == 0) {
        return &other;
      }
    }
  }
  return nullptr;
}

}  // namespace

bool RunsOnThisCpu(const Program& program) {
  for (const Kernel& kernel : program.kernels) {
    if (kernel.device != kHost || kernel.interpreted) continue;
    const Code& code = program.code[kernel.code];
    return CheckCpuSupports(code.architecture, code.features).ok();
  }
  return true;
}

// Variants mostly pack their weights alike, and then only one holds them.
absl::Status ShareConstants(Program& program, const std::vector<const Program*>& earlier) {
  std::vector<Constant*> own;
  int64_t bytes = 0;
  for (Constant& constant : program.constants) {
    if (const Constant* equal = FindEqual(constant, earlier)) {
      constant = *equal;
    } else {
      own.push_back(&constant);
      bytes += RoundUpToCacheLine(constant.bytes);
    }
  }
  if (own.size() == program.constants.size()) return absl::OkStatus();
  // The rest move out of the block that held them all.
  ABSL_ASSIGN_OR_RETURN(const Storage block, AllocateStorage(bytes));
  for (std::byte* next = block.get(); Constant* constant : own) {
    std::copy_n(constant->storage.get(), constant->bytes, next);
    constant->storage = Storage(block, next);
    next += RoundUpToCacheLine(constant->bytes);
  }
  return absl::OkStatus();
}

std::vector<const Guard*> GuardsOf(const Program& program, int32_t end) {
  std::vector<const Guard*> guards;
  for (int32_t i = 0; i < end && i < std::ssize(program.instructions); ++i) {
    if (const auto* guard = std::get_if<Guard>(&program.instructions[i])) guards.push_back(guard);
  }
  return guards;
}

bool AgreesWith(const Program& program, const std::map<std::string, int64_t>& choices) {
  return choices.empty() || std::ranges::all_of(GuardsOf(program), [&](const Guard* guard) {
           const auto choice = choices.find(guard->choice);
           return choice == choices.end() || choice->second == guard->assumed;
         });
}

Variants::Variants(std::vector<Program> programs, Loader load, Compiler compile)
    : load_(std::move(load)), compile_(std::move(compile)), streams_(std::make_shared<Streams>()) {
  for (Program& program : programs) variants_.emplace_back().program = std::move(program);
  for (const Variant& variant : variants_) {
    if (!RunsOnThisCpu(variant.program)) for_other_cpus_.push_back(&variant.program);
  }
  // If none runs here, loading one will say why.
  if (for_other_cpus_.size() == variants_.size()) for_other_cpus_.clear();
  first_ = Find([](const Program&) { return true; });
}

Variants::~Variants() = default;

std::vector<const Program*> Variants::List() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Program*> programs;
  for (const Variant& variant : variants_) programs.push_back(&variant.program);
  return programs;
}

const Program* Variants::Find(Predicate suitable) const {
  for (const Program* program : List()) {
    if (suitable(*program) && std::ranges::count(for_other_cpus_, program) == 0) return program;
  }
  return nullptr;
}

absl::StatusOr<const Program*> Variants::Add(const Specialization& specialization,
                                             Predicate suitable) {
  const std::scoped_lock one_at_a_time(compiling_);
  if (const Program* found = Find(suitable)) return found;
  const std::vector<const Program*> earlier = List();
  if (earlier.size() >= kMaxVariants) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the model has been compiled for ", kMaxVariants, " kinds of input, which is the limit"));
  }
  ABSL_ASSIGN_OR_RETURN(Program program, compile_(specialization));
  if (!HaveOneSignature(program, first())) {
    return absl::InvalidArgumentError(
        "for these inputs, the model gives other kinds of output than it declares");
  }
  ABSL_RETURN_IF_ERROR(ShareConstants(program, earlier));
  const std::scoped_lock lock(mutex_);
  return &(variants_.emplace_back().program = std::move(program));
}

absl::StatusOr<std::shared_ptr<const Executable>> Variants::Load(const Program& program) {
  const std::scoped_lock lock(mutex_);
  Variant& variant =
      *std::ranges::find(variants_, &program, [](const Variant& v) { return &v.program; });
  if (!variant.executable) {
    ABSL_ASSIGN_OR_RETURN(variant.executable, load_(program));
  }
  return variant.executable;
}

}  // namespace heddle::runtime
