// A program has fixed ranks, and is fastest if it may trust what a model only suggests, such as
// that two dimensions with one name are equal. So a model is a set of *variants*: programs with the
// same ports, each compiled on its own assumptions. Most models only ever have one.
//
// A program's Speculation says what it assumes of the inputs' shapes, and its Guards test the rest
// as it runs. runtime/exec/dispatcher.h picks the variant for each run.

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/specialization.h"
#include "runtime/exec/executable.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

class Streams;

// The guards of `program` that come before instruction `end`.
std::vector<const Guard*> GuardsOf(const Program& program, int32_t end = INT32_MAX);

// Whether no guard of `program` assumes otherwise than `choices` says.
bool AgreesWith(const Program& program, const std::map<std::string, int64_t>& choices);

bool RunsOnThisCpu(const Program& program);

// Makes `program` share the constants that `earlier` ones have too.
absl::Status ShareConstants(Program& program, const std::vector<const Program*>& earlier);

// One model's variants, which any number of threads may share. They are only ever added to.
class Variants {
 public:
  using Loader = std::function<absl::StatusOr<std::shared_ptr<const Executable>>(const Program&)>;
  using Compiler = std::function<absl::StatusOr<Program>(const Specialization&)>;
  using Predicate = absl::FunctionRef<bool(const Program&)>;

  static constexpr size_t kMaxVariants = 256;

  // There must be a program. Without `compile`, there will be no others. Any that this CPU cannot
  // run go last.
  Variants(std::vector<Program> programs, Loader load, Compiler compile = nullptr);
  ~Variants();

  // It lists the model's ports and weights.
  const Program& first() const { return *first_; }
  bool can_compile() const { return compile_ != nullptr; }
  const std::shared_ptr<Streams>& streams() const { return streams_; }

  // These programs last as long as this object, and are in the order in which they were added.
  std::vector<const Program*> List() const;
  // Null if none is `suitable`.
  const Program* Find(Predicate suitable) const;
  // Compiles one, unless another thread has meanwhile added one that is `suitable`.
  absl::StatusOr<const Program*> Add(const Specialization& specialization, Predicate suitable);

  // Makes one of the programs ready to run, if it is not yet.
  absl::StatusOr<std::shared_ptr<const Executable>> Load(const Program& program);

 private:
  struct Variant {
    Program program;
    std::shared_ptr<const Executable> executable;
  };

  const Loader load_;
  const Compiler compile_;
  const std::shared_ptr<Streams> streams_;
  std::mutex compiling_;  // Held for long, so runs of the other variants do not need it.
  mutable std::mutex mutex_;
  std::deque<Variant> variants_;
  std::vector<const Program*> for_other_cpus_;
  const Program* first_;
};

}  // namespace heddle::runtime
