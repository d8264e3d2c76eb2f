#include "passes/fuse/attention.h"

#include <algorithm>
#include <set>

#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::passes {
namespace {

constexpr size_t kMostGroups = 8;

// The last two dimensions of a product.
std::span<const ir::Expr> LengthsOf(const ir::Node& product) {
  const ir::Shape& shape = product.result()->type.shape;
  return std::span(shape).last(std::min<size_t>(shape.size(), 2));
}

// The groups from `first` to one that all of its uses lead to, in order, if just one more
// contraction lies on the way. Weights are better read by one large contraction than by one per
// block of rows, so neither may have any.
std::vector<int> FollowScores(std::span<const Draft> groups, int first) {
  const ir::Node& product = *groups[first].contraction;
  const ir::Expr size = product.result()->type.size();
  std::vector<int> path;
  int contractions = 0;
  bool reduces = false;
  bool is_consumed = false;
  for (std::set<int, std::greater<>> pending = {first}; path.size() < kMostGroups;) {
    const Draft& group = groups[path.emplace_back(pending.extract(pending.begin()).value())];
    contractions += group.contraction != nullptr;
    reduces |= group.reduces;
    if (group.has_weights || group.merged_into >= 0 || !group.more_results.empty() ||
        contractions > 2) {
      break;
    }
    if (pending.empty() && contractions == 2) {
      const bool pays = reduces || GrowsLike(product.result(), product);
      return is_consumed && pays ? path : std::vector<int>();
    }
    if (group.users.empty()) break;
    for (const auto& [user, role] : group.users) {
      pending.insert(user);
      is_consumed |= role == Role::kOperand && group.root->result()->type.size() == size;
    }
  }
  return {};
}

}  // namespace

std::vector<const ir::Node*> MergeAttention(std::span<Draft> groups) {
  std::vector<const ir::Node*> products;
  for (int id = static_cast<int>(groups.size()); id-- > 0;) {
    if (!groups[id].contraction) continue;
    const std::vector<int> path = FollowScores(groups, id);
    for (const int member : path) groups[member].merged_into = path.back();
    if (!path.empty()) products.push_back(groups[id].contraction);
  }
  return products;
}

bool GrowsLike(const ir::Value* value, const ir::Node& product) {
  const std::span<const ir::Expr> lengths = LengthsOf(product);
  if (std::ranges::any_of(lengths, [](const ir::Expr& e) { return e.AsInt().has_value(); }))
    return false;
  // By how much a size grows if all the symbols in the lengths double.
  const auto growth = [&](const ir::Expr& size) {
    const auto at = [&](int64_t number) {
      ir::ExprMap symbols;
      for (const ir::Expr& e : ir::PostOrder(lengths)) {
        if (e.is(ir::ExprKind::kSymbol)) symbols[e] = number;
      }
      return static_cast<double>(ir::Estimate(Substitute(size, symbols)));
    };
    return at(2048) / at(1024);
  };
  return growth(value->type.size()) > 0.75 * growth(ir::Product(lengths));
}

}  // namespace heddle::passes
