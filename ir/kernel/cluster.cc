#include "ir/kernel/cluster.h"

#include <algorithm>
#include <ranges>

#include "ir/analysis/contraction.h"
#include "ir/kernel/stage.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::schedule {
namespace {

using ir::Expr;
using ir::ExprKind;
using Member = Cluster::Member;

// With fewer shared points than this, a cluster would leave threads idle.
constexpr int64_t kFewestSharedPoints = 4;

// With more elements than this for each shared point, tasks would be few and their scratch large.
constexpr int64_t kMostWidth = 16 << 10;

// The operand of the member's contraction that reads only `constants`, if there is one.
Expr WeightsOf(const Member& member, const absl::flat_hash_set<te::Tensor>& constants) {
  std::optional<te::Contraction> c = te::Contraction::Within(member.tensor.axes(), member.body);
  if (c) c = c->WithWeightsLast(constants);
  return c ? c->b : Expr();
}

std::vector<Expr> ReadsOf(const te::Tensor& tensor, const Expr& body) {
  std::vector<Expr> reads = Collect(body, ExprKind::kRead);
  std::erase_if(reads, [&](const Expr& read) { return te::Tensor::ReadBy(read) != tensor; });
  return reads;
}

// A sum may take a number of terms that is tabulated for blocks of an axis. Whether the axes of
// `read` can be split into just those blocks.
bool KeepsBlocks(const te::Tensor& tensor, const Expr& read, std::span<const ir::Axis> axes) {
  const Expr condition = te::Reduction::Of(tensor.body()).condition;
  return !condition.node().touches_data ||
         std::ranges::all_of(Collect(condition, ExprKind::kFloorDiv), [&](const Expr& block) {
           const auto own = std::ranges::find(tensor.axes(), block.operand(0), &ir::Axis::var);
           if (own == tensor.axes().end()) return true;
           const Expr& size = block.operand(1);
           const Expr place =
               ir::Simplify(FloorMod(read.operand(own - tensor.axes().begin()), size));
           return std::ranges::any_of(axes, [&](const ir::Axis& axis) {
             return place == FloorMod(axis.var, size) &&
                    ir::Simplify(FloorMod(axis.extent, size)) == 0;
           });
         });
}

// Inlines a reduction into `reader` if that uses each of its elements once.
bool MakeEpilogue(const te::Tensor& tensor, Member& reader) {
  const std::vector<Expr> reads = ReadsOf(tensor, reader.body);
  if (!tensor.is_reduction() || reads.size() > 1 || Contains(reader.body, ExprKind::kReduce) ||
      IsGuarded(reads[0], reader.body) || !KeepsBlocks(tensor, reads[0], reader.tensor.axes()) ||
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

// Whether the shared axes give tasks that are worth a pass over the weights, and many of them, even
// where dynamic sizes are least.
bool SuitsWeights(const Member& member) {
  constexpr int64_t kFewestRows = 12;
  constexpr int64_t kFewestTasks = 8;
  int64_t rows = 1;
  int64_t points = 1;
  for (const int dim : member.shared)
    points *= rows = ir::EstimateRange(member.tensor.shape()[dim]).least;
  return rows >= kFewestRows && points >= kFewestTasks * std::min(rows, 2 * kFewestRows) &&
         WidthOf(member) <= kMostWidth;
}

// Adds `member` to `cluster`, giving up the shared axes that it does not have. Between contractions
// a dynamic one is kept, or scratch would grow with the product of two lengths.
bool Join(Member member, const Expr& weights, Cluster& cluster) {
  // A table along one axis of an image is too small to be worth cutting the image into strips.
  if (member.tensor.rank() == 1 && cluster.last().tensor.rank() > 2 &&
      !Contains(member.body, ExprKind::kReduce)) {
    return false;
  }
  std::vector<int> kept;
  int64_t points = 1;
  for (int axis = 0; axis < std::ssize(cluster.members[0].shared); ++axis) {
    const std::optional<int> dim = SharedDimension(member.tensor, cluster, axis);
    if (dim && !PicksWeights(member, *dim, weights)) {
      kept.push_back(axis);
      member.shared.push_back(*dim);
      points *= ir::Estimate(member.tensor.shape()[*dim]);
    } else if (axis + 1 == std::ssize(cluster.last().shared) && cluster.members.size() > 1 &&
               !cluster.last().tensor.shape()[cluster.last().shared[axis]].AsInt() &&
               cluster.Contracts()) {
      return false;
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

// Adds an output that nothing reads to a cluster of others like it, with which it shares its first
// dimensions. The pieces of a concatenation then fill the rows of their buffer in one pass.
bool JoinBeside(Member member, Cluster& cluster) {
  const auto is_plain = [](const Member& m) {
    return m.is_stored && !Contains(m.body, ExprKind::kReduce);
  };
  const ir::Shape& own = member.tensor.shape();
  const ir::Shape& theirs = cluster.last().tensor.shape();
  if (!is_plain(member) || !std::ranges::all_of(cluster.members, is_plain) ||
      own.size() != theirs.size()) {
    return false;
  }
  const auto alike = std::ranges::mismatch(own, theirs).in1 - own.begin();
  int64_t points = 1;
  for (const int dim : cluster.last().shared) {
    if (dim >= alike || dim + 1 == std::ssize(own)) break;
    member.shared.push_back(dim);
    points *= ir::Estimate(own[dim]);
  }
  const auto has_them = [&](const Member& other) {
    return other.shared.size() >= member.shared.size() &&
           std::equal(member.shared.begin(), member.shared.end(), other.shared.begin());
  };
  if (points < kFewestSharedPoints || WidthOf(member) > kMostWidth ||
      !std::ranges::all_of(cluster.members, has_them)) {
    return false;
  }
  for (Member& other : cluster.members) other.shared = member.shared;
  cluster.members.insert(cluster.members.begin(), std::move(member));
  return true;
}

bool Reads(const Cluster& cluster, const te::Tensor& tensor) {
  if (cluster.stream) return std::ranges::count(cluster.stream->Reads(), tensor) > 0;
  return std::ranges::any_of(
      cluster.members, [&](const Member& member) { return !ReadsOf(tensor, member.body).empty(); });
}

std::optional<Stream> StreamOf(const Member& member, const ClusterOptions& options) {
  if (options.stream_row_bytes == 0) return std::nullopt;
  std::optional<Stream> stream = Stream::Of(member.tensor, member.body);
  if (!stream) return std::nullopt;
  const std::optional<int64_t> width = ir::Product(ir::Extents(stream->columns)).AsInt();
  return width && ByteSize(stream->sum.dtype(), *width) <= options.stream_row_bytes ? stream
                                                                                    : std::nullopt;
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
      members.push_back({.tensor = tensor, .body = tensor.body(), .is_stored = is_output});
    }
  }
  std::ranges::reverse(members);
  return members;
}

}  // namespace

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
  if (stream) return stream->Flops();
  Expr flops = 0;
  for (const Member& member : members) {
    Expr per_element = 1;
    for (const Expr& reduce : Collect(member.body, ExprKind::kReduce)) {
      const te::Reduction reduction = te::Reduction::Of(reduce);
      const Expr depth = ir::Product(ir::Extents(reduction.axes));
      if (ir::IsSizeExpr(depth)) per_element = depth * (te::Contraction::Of({}, reduction) ? 2 : 1);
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
    if (const Expr weights = WeightsOf(member, constants)) {
      for (const te::Tensor& read : te::Reads(weights))
        bytes += ByteSize(read.dtype(), ir::Estimate(ir::Product(read.shape())));
    }
    return member.tensor == options.apart || bytes > options.shared_weight_bytes;
  };
  std::vector<Cluster> clusters;
  for (Member& member : std::views::reverse(MergeEpilogues(program, options.apart))) {
    const Expr weights = WeightsOf(member, constants);
    std::vector<Cluster*> readers;
    for (Cluster& cluster : clusters) {
      if (Reads(cluster, member.tensor)) readers.push_back(&cluster);
    }
    if (readers.empty() && !member.is_stored) continue;  // A stream has taken it in.
    std::optional<Stream> stream = StreamOf(member, options);
    if (!stream && readers.size() == 1 && !readers[0]->stream && !stands_alone(member) &&
        !stands_alone(readers[0]->last()) && Join(member, weights, *readers[0])) {
      continue;
    }
    if (readers.empty() && !clusters.empty() && JoinBeside(member, clusters.back())) continue;
    for (int dim = 0; dim < member.tensor.rank(); ++dim) {
      if (member.tensor.shape()[dim] != 1 && !PicksWeights(member, dim, weights))
        member.shared.push_back(dim);
    }
    member.is_stored = true;
    clusters.push_back({{member}, static_cast<bool>(weights), std::move(stream)});
  }
  std::ranges::reverse(clusters);
  return clusters;
}

}  // namespace heddle::schedule
