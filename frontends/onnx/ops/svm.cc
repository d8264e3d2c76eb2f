// Linear models and support vector machines, and the distances that their like are built from.

#include <numeric>

#include "frontends/common/host_call.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/classical.h"

namespace heddle::frontend::onnx_import {
namespace {

Term Matrix(NodeContext& c, std::string_view attribute, int64_t rows) {
  const Floats values = c.Get<Floats>(attribute);
  if (rows < 1 || values.empty() || std::ssize(values) % rows != 0) {
    return Invalid("the attribute \"", attribute, "\" must hold ", rows, " rows of one length");
  }
  return Reshape(Vector(c, DType::kF32, values), {rows, std::ssize(values) / rows});
}

Term DotProducts(const Term& a, const Term& b) { return Matmul(a, Transpose(b, {1, 0})); }

// Of each row of `a` from each of `b`. A product of matrices would cancel for rows that are close.
Term SquaredDistances(NodeContext& c, const Term& a, const Term& b) {
  ABSL_RETURN_IF_ERROR(
      c.Require(Eq(a.dim(1), b.dim(1)),
                absl::StrCat(c.Describe(0), ", but needs ", ToString(b.dim(1)), " columns")));
  return Compute({a, b}, {a.dim(0), b.dim(0)}, [&](TeInputs in, te::Indices i) {
    const ir::Axis k = ir::MakeAxis("k", b.dim(1));
    const Expr difference = in[0]({i[0], k.var}) - in[1]({i[1], k.var});
    return te::Sum(difference * difference, {k});
  });
}

Term ConvertCDist(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  ABSL_ASSIGN_OR_RETURN(const std::string metric, c.Choice("metric", {"sqeuclidean", "euclidean"}));
  const Term squares = SquaredDistances(c, c.input(0), c.input(1));
  return metric == "euclidean" ? Sqrt(squares) : squares;
}

Term LinearScores(NodeContext& c, int64_t targets) {
  return DotProducts(Features(c).As(DType::kF32), Matrix(c, "coefficients", targets));
}

Term ConvertLinearRegressor(NodeContext& c) {
  const Term scores = AddOffsets(c, LinearScores(c, c.Int("targets")), c.Get<Floats>("intercepts"));
  return TransformScores(scores, c.Get<std::string>("post_transform"));
}

Outputs ConvertLinearClassifier(NodeContext& c) {
  c.Ignore("multi_class");  // It tells how the model was trained.
  const Term labels = Labels(c, "classlabels_ints");
  const Floats intercepts = c.Get<Floats>("intercepts");
  const int64_t classes = *labels.dim(0).AsInt();
  const bool has_one_score = classes == 2 && intercepts.size() == 1;
  const Term scores = AddOffsets(c, LinearScores(c, has_one_score ? 1 : classes), intercepts);
  if (!has_one_score) return Classify(c, labels, scores);
  return Classify(c, labels, BothClasses(c, scores, /*is_margin=*/false),
                  Concat({-scores, scores}, 1));
}

// The kernel function of each sample and each of `count` support vectors.
Term Similarities(NodeContext& c, int64_t count) {
  ABSL_ASSIGN_OR_RETURN(const std::string kernel,
                        c.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  Floats parameters = c.Get<Floats>("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const Term x = Features(c).As(DType::kF32);
  const Term vectors = Matrix(c, "support_vectors", count);
  if (kernel == "RBF") return Exp(SquaredDistances(c, x, vectors) * -gamma);
  const Term products = DotProducts(x, vectors);
  if (kernel == "LINEAR") return products;
  const Term shifted = products * gamma + parameters[1];
  return kernel == "POLY" ? Pow(shifted, parameters[2]) : Tanh(shifted);
}

// A machine without support vectors is linear, whatever its kernel.
Term LinearMachine(NodeContext& c, int64_t targets) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"})
    c.Ignore(name);
  const Floats rho = c.Get<Floats>("rho");
  return LinearScores(c, targets) + (rho.empty() ? 0 : rho.front());
}

Term ConvertSvmRegressor(NodeContext& c) {
  const int64_t count = c.Int("n_supports");
  const Term score =
      count == 0 ? LinearMachine(c, 1)
                 : AddOffsets(c, DotProducts(Similarities(c, count), Matrix(c, "coefficients", 1)),
                              c.Get<Floats>("rho"));
  const Term y = c.Flag("one_class") ? Select(Lt(0, score), score.Like(1), -1) : score;
  return TransformScores(y, c.Get<std::string>("post_transform"));
}

// As in libsvm, each pair of classes has a machine over the support vectors of those two.
class OneAgainstOne {
 public:
  OneAgainstOne(NodeContext& c, const Ints& counts)
      : c_(c), classes_(std::ssize(counts)), starts_{0} {
    std::partial_sum(counts.begin(), counts.end(), std::back_inserter(starts_));
  }

  // For each sample and pair, in the order (0, 1), (0, 2) and so on. Above 0, the first wins.
  Term Decisions() const {
    const int64_t vectors = starts_.back();
    const Floats coefficients = c_.Get<Floats>("coefficients");
    if (std::ssize(coefficients) != (classes_ - 1) * vectors) {
      return Invalid("each support vector needs a coefficient for each other class");
    }
    const Term weights =
        Table(vectors, [&](const Tensor& table, int64_t pair, int64_t first, int64_t second) {
          for (const auto& [own, row] : {std::pair(first, second - 1), std::pair(second, first)}) {
            for (int64_t v = starts_[own]; v < starts_[own + 1]; ++v) {
              StoreFloat(DType::kF32, table.data(), pair * vectors + v,
                         coefficients[row * vectors + v]);
            }
          }
        });
    return AddOffsets(c_, DotProducts(Similarities(c_, vectors), weights), c_.Get<Floats>("rho"));
  }

  // How many of its pairs each class wins.
  Term Votes(const Term& decisions) const {
    const Term sides =
        Table(classes_, [&](const Tensor& table, int64_t pair, int64_t first, int64_t second) {
          StoreFloat(DType::kF32, table.data(), pair * classes_ + first, 1);
          StoreFloat(DType::kF32, table.data(), pair * classes_ + second, -1);
        });
    // Class k is the second of k pairs, and wins those unless the first does.
    return Matmul(Lt(0, decisions).As(DType::kF32), sides) +
           c_.emitter().Iota(classes_).As(DType::kF32);
  }

  // Platt's sigmoid gives each pair its odds, and those are then reconciled.
  Term Probabilities(const Term& decisions) const {
    const Term slopes = Vector(c_, DType::kF32, c_.Get<Floats>("prob_a"));
    const Term logits = AddOffsets(c_, decisions * slopes, c_.Get<Floats>("prob_b"));
    const Term odds = Clamp(Sigmoid(-logits), 1e-7, 1 - 1e-7);
    ABSL_ASSIGN_OR_RETURN(const Terms coupled, HostCall(c_.emitter(), "couple_pairs",
                                                        {odds, c_.emitter().Size(classes_)},
                                                        {{DType::kF32, {odds.dim(0), classes_}}}));
    return coupled[0];
  }

 private:
  // A constant with a row for each pair, which is zeros but for what `fill` stores.
  Term Table(int64_t columns,
             absl::FunctionRef<void(const Tensor&, int64_t, int64_t, int64_t)> fill) const {
    ABSL_ASSIGN_OR_RETURN(
        const Tensor table,
        c_.emitter().Allocate(DType::kF32, {classes_ * (classes_ - 1) / 2, columns}));
    std::fill_n(table.data(), table.bytes(), std::byte{0});
    for (int64_t pair = 0, first = 0; first < classes_; ++first) {
      for (int64_t second = first + 1; second < classes_; ++second)
        fill(table, pair++, first, second);
    }
    return c_.emitter().Constant(table);
  }

  NodeContext& c_;
  const int64_t classes_;
  Ints starts_;  // Where each class's support vectors begin, and where the last one's end.
};

Outputs ConvertSvmClassifier(NodeContext& c) {
  const Term labels = Labels(c, "classlabels_ints");
  const int64_t classes = *labels.dim(0).AsInt();
  const Ints counts = c.Get<Ints>("vectors_per_class");
  if (std::ranges::count(counts, 0) == std::ssize(counts))
    return Classify(c, labels, LinearMachine(c, classes));
  if (classes < 2 || std::ssize(counts) != classes ||
      std::ranges::any_of(counts, [](int64_t count) { return count < 0 || count > INT32_MAX; })) {
    return Invalid("it needs two classes or more, and a count of support vectors for each");
  }
  const OneAgainstOne machines(c, counts);
  const Term decisions = machines.Decisions();
  ABSL_RETURN_IF_ERROR(decisions.status());
  c.Ignore("prob_b");
  const Term scores = !c.Get<Floats>("prob_a").empty() ? machines.Probabilities(decisions)
                      : classes == 2 ? BothClasses(c, decisions, /*is_margin=*/true)
                                     : decisions;
  return Classify(c, labels, scores, machines.Votes(decisions));
}

Schema CDistSchema() {
  return MakeSchema({Reals("A"), Reals("B")}, 1, {{"metric", std::string("sqeuclidean")}});
}

constexpr Converter kConverters[] = {
    {"ai.onnx.ml.LinearClassifier", ConvertLinearClassifier},
    {"ai.onnx.ml.LinearRegressor", ConvertLinearRegressor},
    {"ai.onnx.ml.SVMClassifier", ConvertSvmClassifier},
    {"ai.onnx.ml.SVMRegressor", ConvertSvmRegressor},
    {"com.microsoft.CDist", ConvertCDist, CDistSchema},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::onnx_import
