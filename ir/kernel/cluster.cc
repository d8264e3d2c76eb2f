#include "ir/kernel/cluster.h"

#include <algorithm>
#include <ranges>

#include "ir/transforms/te_rewrite.h"

namespace heddle::schedule {
namespace {

using ir::Expr;
using ir::ExprKind;
using Member = Cluster::Member;

// With fewer shared points than this, a cluster would leave threads idle.
constexpr int64_t kFewestSharedPoints = 4;

std::vector<Expr> ReadsOf(const te::Tensor& tensor, const Expr& body) {
  std::vector<Expr> reads = Collect(body, ExprKind::kRead);
  std::erase_if(reads, [&](const Expr& read) { return te::Tensor::ReadBy(read) != tensor; });
  return reads;
}

bool IsGuarded(const Expr& read, const Expr& body) {
  return std::ranges::any_of(Collect(body, ExprKind::kIf), [&](const Expr& e) {
    return Contains(e.operand(1), read) || Contains(e.operand(2), read);
  });
}

// Inlines a reduction into `reader` if that uses each of its elements once.
bool MakeEpilogue(const te::Tensor& tensor, Member& reader) {
  const std::vector<Expr> reads = ReadsOf(tensor, reader.body);
  if (!tensor.is_reduction() || reads.size() > 1 || Contains(reader.body, ExprKind::kReduce) ||
      IsGuarded(reads[0], reader.body) ||
      !ir::CanProve(Eq(ir::Product(tensor.shape()), ir::Product(reader.tensor.shape())))) {
    return false;
  }
  reader.body = Substitute(reader.body, {{reads[0], te::ExpandRead(reads[0])}});
  return true;
}

// The dimension of `tensor` that every read in `cluster` indexes by just shared axis `axis`.
std::optional<int> SharedDimension(const te::Tensor& tensor, const Cluster& cluster, int axis) {
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    const auto agrees = [&](const Member& member) {
      const ir::Axis& own = member.tensor.axes()[member.shared[axis]];
      return own.extent == tensor.shape()[dim] &&
             std::ranges::all_of(ReadsOf(tensor, member.body),
                                 [&](const Expr& read) { return read.operand(dim) == own.var; });
    };
    if (std::ranges::all_of(cluster.members, agrees)) return dim;
  }
  return std::nullopt;
}

int64_t WidthOf(const Member& member) {
  ir::Shape slice = member.tensor.shape();
  for (const int dim : member.shared) slice[dim] = 1;
  return ir::Estimate(ir::Product(slice));
}

// Weights are packed for the whole of their contraction, so no task may have only some of them.
bool PicksWeights(const Member& member, int dim, const Expr& weights) {
  return weights && Contains(weights, member.tensor.axes()[dim].var);
}

// Whether the shared axes give tasks that are worth a pass over the weights, and many of them. Any
// dynamic size may be 1.
bool SuitsWeights(const Member& member) {
  constexpr int64_t kFewestRows = 12;
  constexpr int64_t kFewestTasks = 8;
  constexpr int64_t kMostWidth = 16 << 10;
  int64_t rows = 1;
  int64_t points = 1;
  for (const int dim : member.shared)
    points *= rows = member.tensor.shape()[dim].AsInt().value_or(1);
  return rows >= kFewestRows && points >= kFewestTasks * std::min(rows, 2 * kFewestRows) &&
         WidthOf(member) <= kMostWidth;
}

// Adds `member` to `cluster`, giving up the shared axes that it does not have.
bool Join(Member member, const Expr& weights, Cluster& cluster) {
  std::vector<int> kept;
  int64_t points = 1;
  for (int axis = 0; axis < std::ssize(cluster.members[0].shared); ++axis) {
    const std::optional<int> dim = SharedDimension(member.tensor, cluster, axis);
    if (dim && !PicksWeights(member, *dim, weights)) {
      kept.push_back(axis);
      member.shared.push_back(*dim);
      points *= ir::Estimate(member.tensor.shape()[*dim]);
    }
  }
  const bool has_weights = weights || cluster.has_weights;
  if (points < kFewestSharedPoints || (has_weights && !SuitsWeights(member))) return false;
  cluster.has_weights = has_weights;
  for (Member& other : cluster.members) {
    std::vector<int> shared;
    for (const int axis : kept) shared.push_back(other.shared[axis]);
    other.shared = std::move(shared);
  }
  cluster.members.insert(cluster.members.begin(), std::move(member));
  return true;
}

// The program's computes, each with the body that it is computed by.
std::vector<Member> MergeEpilogues(const te::Program& program, const te::Tensor& apart) {
  std::vector<Member> members;
  for (const te::Tensor& tensor : std::views::reverse(te::Computes(program.outputs))) {
    std::vector<Member*> readers;
    for (Member& member : members) {
      if (!ReadsOf(tensor, member.body).empty()) readers.push_back(&member);
    }
    const bool is_output = std::ranges::find(program.outputs, tensor) != program.outputs.end();
    if (is_output || tensor == apart || readers.size() != 1 || !MakeEpilogue(tensor, *readers[0])) {
      members.push_back({tensor, tensor.body()});
    }
  }
  std::ranges::reverse(members);
  return members;
}

}  // namespace

Expr WeightsOf(const Expr& body, const absl::flat_hash_set<te::Tensor>& constants) {
  for (const Expr& reduce : Collect(body, ExprKind::kReduce)) {
    const Expr source = te::Reduction::Of(reduce).sources[0];
    if (!source.is(ExprKind::kMul)) continue;
    for (const Expr& operand : source.operands()) {
      const std::vector<te::Tensor> reads = te::Reads(operand);
      const auto is_constant = [&](const te::Tensor& tensor) { return constants.contains(tensor); };
      if (!reads.empty() && std::ranges::all_of(reads, is_constant)) return operand;
    }
  }
  return {};
}

bool Cluster::Contracts() const {
  return std::ranges::any_of(members, [](const Member& member) {
    return WidthOf(member) > 1 && Contains(member.body, ExprKind::kReduce);
  });
}

int64_t Cluster::Width() const {
  int64_t width = 1;
  for (const Member& member : members) width = std::max(width, WidthOf(member));
  return width;
}

Expr Cluster::Flops() const {
  Expr flops = 0;
  for (const Member& member : members) {
    Expr per_element = 1;
    for (const Expr& reduce : Collect(member.body, ExprKind::kReduce)) {
      const te::Reduction reduction = te::Reduction::Of(reduce);
      const Expr depth = ir::Product(ir::Extents(reduction.axes));
      if (ir::IsSizeExpr(depth))
        per_element = depth * (reduction.sources[0].is(ExprKind::kMul) ? 2 : 1);
    }
    flops = flops + ir::Product(member.tensor.shape()) * per_element;
  }
  return ir::Simplify(flops);
}

std::vector<Cluster> FindClusters(const te::Program& program,
                                  const absl::flat_hash_set<te::Tensor>& constants,
                                  const ClusterOptions& options) {
  const auto stands_alone = [&](const Member& member) {
    int64_t bytes = 0;
    if (const Expr weights = WeightsOf(member.body, constants)) {
      for (const te::Tensor& read : te::Reads(weights))
        bytes += ByteSize(read.dtype(), ir::Estimate(ir::Product(read.shape())));
    }
    return member.tensor == options.apart || bytes > options.shared_weight_bytes;
  };
  std::vector<Cluster> clusters;
  for (Member& member : std::views::reverse(MergeEpilogues(program, options.apart))) {
    const Expr weights = WeightsOf(member.body, constants);
    const auto reads_it = [&](const Member& other) {
      return !ReadsOf(member.tensor, other.body).empty();
    };
    std::vector<Cluster*> readers;
    for (Cluster& cluster : clusters) {
      if (std::ranges::any_of(cluster.members, reads_it)) readers.push_back(&cluster);
    }
    const bool is_output =
        std::ranges::find(program.outputs, member.tensor) != program.outputs.end();
    if (!is_output && readers.size() == 1 && !stands_alone(member) &&
        !stands_alone(readers[0]->members.back()) && Join(member, weights, *readers[0])) {
      continue;
    }
    for (int dim = 0; dim < member.tensor.rank(); ++dim) {
      if (member.tensor.shape()[dim] != 1 && !PicksWeights(member, dim, weights))
        member.shared.push_back(dim);
    }
    clusters.push_back({{member}, static_cast<bool>(weights)});
  }
  std::ranges::reverse(clusters);
  return clusters;
}

}  // namespace heddle::schedule
