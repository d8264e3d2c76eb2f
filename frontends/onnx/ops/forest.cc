// Ensembles of decision trees.

#include <algorithm>
#include <cmath>
#include <map>

#include "frontends/common/host_call.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/classical.h"

namespace heddle::frontend::onnx_import {
namespace {

// A branch's tests, a forest's aggregates and the transforms of scores, by TreeEnsemble's numbers.
enum Test { kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kEqual, kUnequal, kMember };
constexpr std::string_view kTests[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                       "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
constexpr std::string_view kAggregates[] = {"AVERAGE", "SUM", "MIN", "MAX"};
constexpr std::string_view kTransforms[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                            "PROBIT"};

absl::StatusOr<std::string_view> Named(NodeContext& c, std::string_view attribute,
                                       std::span<const std::string_view> names) {
  const int64_t number = c.Int(attribute);
  if (number >= 0 && number < std::ssize(names)) return names[number];
  return Invalid("the attribute \"", attribute, "\" cannot be ", number);
}

// The elements of an attribute that is a tensor, or none.
absl::StatusOr<Floats> Elements(NodeContext& c, std::string_view name) {
  if (!c.Has(name)) return Floats{};
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, c.Get(name, absl::StatusOr<Tensor>()));
  Floats elements;
  for (int64_t i = 0; i < tensor.size(); ++i) elements.push_back(tensor.FloatAt(i));
  return elements;
}

// A list that may also be given as a tensor, for its precision.
absl::StatusOr<Floats> Numbers(NodeContext& c, const std::string& name) {
  return c.Has(name) ? c.Get<Floats>(name) : Elements(c, name + "_as_tensor");
}

// Decision trees as tables, which a host function descends. A branch is known by its index, and a
// leaf by the complement of its own.
class Forest {
 public:
  Forest(int64_t leaves, int64_t targets, std::string_view aggregate)
      : leaves_(leaves), targets_(targets), aggregate_(aggregate) {}

  int64_t branches() const { return std::ssize(features_); }

  void AddRoot(int64_t node) { roots_.push_back(node); }

  void AddBranch(int64_t feature, Test test, double threshold, bool missing_passes, int64_t pass,
                 int64_t fail) {
    features_.push_back(feature);
    thresholds_.push_back(threshold);
    const bool less = test == kLessOrEqual || test == kLess || test == kUnequal;
    const bool equal = test == kLessOrEqual || test == kGreaterOrEqual || test == kEqual;
    // Every number counts as greater than a threshold of NaN, but is only unequal to it.
    const bool greater = test == kUnequal ||
                         ((test == kGreaterOrEqual || test == kGreater) && !std::isnan(threshold));
    for (const bool passes : {less, equal, greater, missing_passes || test == kUnequal}) {
      children_.push_back(passes ? pass : fail);
    }
  }

  void AddVote(int64_t leaf, int64_t target, double weight) {
    votes_.push_back({leaf, target, weight});
  }

  // The aggregated votes for each sample and target, which are 0 where there are none.
  Term Predict(const Term& x) const {
    ABSL_RETURN_IF_ERROR(x.status());
    ABSL_RETURN_IF_ERROR(Check(x));
    const Term weights = Weights(x.emitter(), x.dtype());
    const auto element = [&](TeInputs in, te::Indices i) {
      const ir::Axis tree = ir::MakeAxis("tree", std::ssize(roots_));
      const Expr leaf = ir::Cast(DType::kI64, in[0]({i[0], tree.var}));
      return te::Reduce(Combiner(), in[1]({leaf, i[1]}), {tree});
    };
    const Term y = Compute({FindLeaves(x), weights}, {x.dim(0), targets_}, element);
    if (aggregate_ == "AVERAGE") return y / y.Like(std::ssize(roots_));
    return aggregate_ == "SUM" ? y : Select(Eq(y, NoVote()), 0, y);
  }

 private:
  struct Vote {
    int64_t leaf;
    int64_t target;
    double weight;
  };

  ir::ExprKind Combiner() const {
    using enum ir::ExprKind;
    return aggregate_ == "MIN" ? kMin : aggregate_ == "MAX" ? kMax : kAdd;
  }
  double NoVote() const {
    return *te::Combiner::Of(Combiner(), DType::kF64).identities[0].AsFloat();
  }

  absl::Status Check(const Term& x) const {
    const auto is_node = [&](int64_t node) { return node >= -leaves_ && node < branches(); };
    if (!std::ranges::all_of(roots_, is_node) || !std::ranges::all_of(children_, is_node)) {
      return Invalid("a tree refers to a node that does not exist");
    }
    if (targets_ < 1 || targets_ > INT32_MAX)
      return Invalid("it cannot have ", targets_, " targets");
    for (const Vote& vote : votes_) {
      if (vote.target < 0 || vote.target >= targets_) {
        return Invalid("a leaf votes for target ", vote.target, ", but there are ", targets_);
      }
    }
    if (features_.empty()) return absl::OkStatus();
    const auto [least, most] = std::ranges::minmax(features_);
    return x.emitter().Require(And(Le(0, Expr(least)), Lt(most, x.dim(1))),
                               "a tree tests a feature that the input lacks");
  }

  Term Weights(Emitter& emitter, DType dtype) const {
    ABSL_ASSIGN_OR_RETURN(const Tensor table, emitter.Allocate(dtype, {leaves_, targets_}));
    const double none = NoVote();
    for (int64_t i = 0; i < table.size(); ++i) StoreFloat(dtype, table.data(), i, none);
    for (const auto& [leaf, target, weight] : votes_) {
      const int64_t i = leaf * targets_ + target;
      const double before = table.FloatAt(i);
      StoreFloat(dtype, table.data(), i,
                 aggregate_ == "MIN"   ? std::min(before, weight)
                 : aggregate_ == "MAX" ? std::max(before, weight)
                                       : before + weight);
    }
    return emitter.Constant(table);
  }

  // The leaf that each sample reaches in each tree.
  Term FindLeaves(const Term& x) const {
    Emitter& emitter = x.emitter();
    const auto table = [&](const Ints& shape, const Ints& values) {
      return emitter.Constant(Tensor::FromInts(DType::kI32, shape, values));
    };
    const int64_t trees = std::ssize(roots_);
    const Terms operands = {
        x, table({trees}, roots_), table({branches()}, features_),
        emitter.Constant(Tensor::FromFloats(x.dtype(), {branches()}, thresholds_)),
        table({branches(), 4}, children_)};
    ABSL_ASSIGN_OR_RETURN(const Terms leaves, HostCall(emitter, "find_leaves", operands,
                                                       {{DType::kI32, {x.dim(0), trees}}}));
    return leaves[0];
  }

  int64_t leaves_;
  int64_t targets_;
  std::string aggregate_;
  Ints roots_;
  Ints features_;
  Floats thresholds_;
  // For each branch, the next node if the feature is less, equal, greater or missing.
  Ints children_;
  std::vector<Vote> votes_;
};

absl::Status CheckLengths(std::string_view prefix, std::initializer_list<size_t> lengths) {
  if (std::min(lengths) == std::max(lengths)) return absl::OkStatus();
  return Invalid("the attributes that start with \"", prefix, "\" must be equally long");
}

Ints MissingPasses(NodeContext& c, size_t nodes) {
  Ints flags = c.Get<Ints>("nodes_missing_value_tracks_true");
  if (flags.empty()) flags.resize(nodes);
  return flags;
}

Term ConvertTreeEnsemble(NodeContext& c) {
  c.Ignore("nodes_hitrates");
  ABSL_ASSIGN_OR_RETURN(const auto aggregate, Named(c, "aggregate_function", kAggregates));
  ABSL_ASSIGN_OR_RETURN(const auto transform, Named(c, "post_transform", kTransforms));
  ABSL_ASSIGN_OR_RETURN(const Floats tests, Elements(c, "nodes_modes"));
  ABSL_ASSIGN_OR_RETURN(const Floats splits, Elements(c, "nodes_splits"));
  ABSL_ASSIGN_OR_RETURN(const Floats members, Elements(c, "membership_values"));
  ABSL_ASSIGN_OR_RETURN(const Floats weights, Elements(c, "leaf_weights"));
  const Ints targets = c.Get<Ints>("leaf_targetids");
  const Ints features = c.Get<Ints>("nodes_featureids");
  const Ints missing = MissingPasses(c, tests.size());
  const auto children = [&](const std::string& side) -> absl::StatusOr<Ints> {
    Ints nodes = c.Get<Ints>("nodes_" + side + "nodeids");
    const Ints is_leaf = c.Get<Ints>("nodes_" + side + "leafs");
    ABSL_RETURN_IF_ERROR(CheckLengths("nodes_", {tests.size(), nodes.size(), is_leaf.size()}));
    for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = is_leaf[i] ? ~nodes[i] : nodes[i];
    return nodes;
  };
  ABSL_ASSIGN_OR_RETURN(const Ints pass, children("true"));
  ABSL_ASSIGN_OR_RETURN(const Ints fail, children("false"));
  ABSL_RETURN_IF_ERROR(
      CheckLengths("nodes_", {tests.size(), splits.size(), features.size(), missing.size()}));
  ABSL_RETURN_IF_ERROR(CheckLengths("leaf_", {weights.size(), targets.size()}));

  Forest forest(std::ssize(weights), c.Int("n_targets"), aggregate);
  for (const int64_t root : c.Get<Ints>("tree_roots")) forest.AddRoot(root);
  for (size_t i = 0; i < weights.size(); ++i) forest.AddVote(i, targets[i], weights[i]);
  // A test of membership is a chain of tests of equality. The chains follow the model's own
  // branches, with a link for each member. NaN ends a set, and equals nothing.
  const int64_t chains = std::ssize(tests);
  std::vector<size_t> owners;
  for (size_t i = 0; i < tests.size(); ++i) {
    if (!(tests[i] >= 0 && tests[i] <= int{kMember}))
      return Invalid("no test has the number ", tests[i]);
    const auto test = static_cast<Test>(tests[i]);
    if (test != kMember) {
      forest.AddBranch(features[i], test, splits[i], missing[i], pass[i], fail[i]);
      continue;
    }
    const int64_t chain = chains + std::ssize(owners);
    do {
      if (owners.size() == members.size()) return Invalid("a set of members must end in NaN");
      owners.push_back(i);
    } while (!std::isnan(members[owners.size() - 1]));
    forest.AddBranch(features[i], kEqual, members[chain - chains], missing[i], pass[i], chain);
  }
  for (size_t k = 0; k < owners.size(); ++k) {
    const size_t i = owners[k];
    forest.AddBranch(features[i], kEqual, members[k], missing[i], pass[i],
                     std::isnan(members[k]) ? fail[i] : forest.branches() + 1);
  }
  return TransformScores(forest.Predict(Features(c)), transform).As(c.input().dtype());
}

// The trees of the older ops, which name a node by its tree and a number within that. The
// attributes of the votes start with `prefix`.
absl::StatusOr<Forest> ReadNumberedTrees(NodeContext& c, const std::string& prefix, int64_t targets,
                                         std::string_view aggregate) {
  c.Ignore("nodes_hitrates");
  c.Ignore("nodes_hitrates_as_tensor");
  const Ints trees = c.Get<Ints>("nodes_treeids");
  const Ints numbers = c.Get<Ints>("nodes_nodeids");
  const Strings tests = c.Get<Strings>("nodes_modes");
  const Ints features = c.Get<Ints>("nodes_featureids");
  const Ints pass = c.Get<Ints>("nodes_truenodeids");
  const Ints fail = c.Get<Ints>("nodes_falsenodeids");
  const Ints missing = MissingPasses(c, trees.size());
  ABSL_ASSIGN_OR_RETURN(const Floats thresholds, Numbers(c, "nodes_values"));
  ABSL_RETURN_IF_ERROR(
      CheckLengths("nodes_", {trees.size(), numbers.size(), tests.size(), features.size(),
                              pass.size(), fail.size(), missing.size(), thresholds.size()}));

  std::map<std::pair<int64_t, int64_t>, int64_t> nodes;
  int64_t leaves = 0;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    const int64_t node = tests[i] == "LEAF" ? ~leaves++ : i - leaves;
    if (!nodes.try_emplace({trees[i], numbers[i]}, node).second) {
      return Invalid("tree ", trees[i], " has two nodes with the number ", numbers[i]);
    }
  }
  const auto find = [&](int64_t tree, int64_t number) -> absl::StatusOr<int64_t> {
    if (const auto found = nodes.find({tree, number}); found != nodes.end()) return found->second;
    return Invalid("tree ", tree, " has no node ", number);
  };

  Forest forest(leaves, targets, aggregate);
  std::set<int64_t> rooted;
  for (size_t i = 0; i < trees.size(); ++i) {
    if (rooted.insert(trees[i]).second) forest.AddRoot(nodes.at({trees[i], numbers[i]}));
    if (tests[i] == "LEAF") continue;
    const auto* test = std::ranges::find(kTests, tests[i]);
    if (test == std::end(kTests)) return Invalid("no test has the name \"", tests[i], "\"");
    ABSL_ASSIGN_OR_RETURN(const int64_t passed, find(trees[i], pass[i]));
    ABSL_ASSIGN_OR_RETURN(const int64_t failed, find(trees[i], fail[i]));
    forest.AddBranch(features[i], static_cast<Test>(test - kTests), thresholds[i], missing[i],
                     passed, failed);
  }

  const Ints vote_trees = c.Get<Ints>(prefix + "treeids");
  const Ints vote_nodes = c.Get<Ints>(prefix + "nodeids");
  const Ints vote_targets = c.Get<Ints>(prefix + "ids");
  ABSL_ASSIGN_OR_RETURN(const Floats weights, Numbers(c, prefix + "weights"));
  ABSL_RETURN_IF_ERROR(CheckLengths(
      prefix, {vote_trees.size(), vote_nodes.size(), vote_targets.size(), weights.size()}));
  for (size_t i = 0; i < weights.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const int64_t node, find(vote_trees[i], vote_nodes[i]));
    if (node < 0) forest.AddVote(~node, vote_targets[i], weights[i]);
  }
  return forest;
}

Term ConvertTreeEnsembleRegressor(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const std::string aggregate,
                        c.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  ABSL_ASSIGN_OR_RETURN(const Forest forest,
                        ReadNumberedTrees(c, "target_", c.Int("n_targets"), aggregate));
  ABSL_ASSIGN_OR_RETURN(const Floats base, Numbers(c, "base_values"));
  const Term scores = AddOffsets(c, forest.Predict(Features(c)), base);
  return TransformScores(scores, c.Get<std::string>("post_transform")).As(DType::kF32);
}

Outputs ConvertTreeEnsembleClassifier(NodeContext& c) {
  const Term labels = Labels(c, "classlabels_int64s");
  const int64_t classes = *labels.dim(0).AsInt();
  ABSL_ASSIGN_OR_RETURN(const Forest forest, ReadNumberedTrees(c, "class_", classes, "SUM"));
  ABSL_ASSIGN_OR_RETURN(const Floats base, Numbers(c, "base_values"));
  const Term votes = forest.Predict(Features(c));
  const Ints voted = c.Get<Ints>("class_ids");
  if (classes != 2 || std::ranges::count(voted, 0) != std::ssize(voted)) {
    return Classify(c, labels, AddOffsets(c, votes, base));
  }
  // With two classes, exporters have all trees vote for class 0, and mean the score of class 1.
  // It is a probability if no vote is negative, and otherwise a margin.
  ABSL_ASSIGN_OR_RETURN(const Floats weights, Numbers(c, "class_weights"));
  const bool is_margin = std::ranges::any_of(weights, [](double weight) { return weight < 0; });
  const Term score = Slice(votes, 1, 0, 1);
  return Classify(c, labels,
                  BothClasses(c, base.empty() ? score : score + base.front(), is_margin));
}

constexpr Converter kConverters[] = {
    {"ai.onnx.ml.TreeEnsemble", ConvertTreeEnsemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", ConvertTreeEnsembleClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", ConvertTreeEnsembleRegressor},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::onnx_import
