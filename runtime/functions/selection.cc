// Functions that sort. They return positions, and leave it to a kernel to fetch the elements, which
// thus may have any type, and a gradient.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <type_traits>
#include <vector>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// A total order, in which NaN is greater than every number.
template <typename T>
bool Less(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

// A key and its position as one integer, which is the greater for the one that comes first: the
// greatest key or the least, and then the earliest.
template <typename T, typename Entry>
class Ranking {
 public:
  explicit Ranking(bool greatest) : flip_(greatest ? 0 : ~Bits{0}) {}

  Entry Of(T key, int64_t position) const {
    return Entry{OrderOf(key) ^ flip_} << kHalf | static_cast<Half>(~position);
  }
  static int64_t PositionOf(Entry entry) { return static_cast<int64_t>(static_cast<Half>(~entry)); }

 private:
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Half = std::conditional_t<sizeof(Entry) == 8, uint32_t, uint64_t>;
  static constexpr int kHalf = 8 * sizeof(Half);
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);

  static Bits OrderOf(T key) {
    const auto bits = std::bit_cast<Bits>(key + 0);  // Which makes -0 positive.
    if constexpr (std::is_integral_v<T>) return bits ^ kSign;
    return std::isnan(key) ? ~Bits{0} : bits ^ (-(bits / kSign) | kSign);
  }

  Bits flip_;
};

using WideEntry = unsigned __int128;

// Gives `first` the positions of as many of the greatest or least keys, in order. Most keys are
// turned away by one comparison with the worst that is kept, and blocks of them at once.
template <bool kGreatest, typename T, typename Entry>
void SelectFirst(std::span<const T> keys, std::span<int64_t> first, std::vector<Entry>& kept) {
  constexpr size_t kBlock = 16;
  constexpr size_t kMostInserted = 24;
  const Ranking<T, Entry> ranking(kGreatest);
  const size_t count = first.size();
  // A few stay in order. More pile up, and are thinned when they have doubled.
  const auto add = [&](size_t position) {
    Entry entry = ranking.Of(keys[position], position);
    if (count <= kMostInserted) {
      for (Entry& other : kept)
        std::tie(entry, other) = std::pair(std::min(entry, other), std::max(entry, other));
      if (kept.size() < count) kept.push_back(entry);
      return true;
    }
    kept.push_back(entry);
    if (kept.size() < 2 * count) return false;
    std::ranges::nth_element(kept, kept.begin() + count - 1, std::greater());
    kept.resize(count);
    return true;
  };
  kept.clear();
  size_t next = 0;
  while (next < std::min(count <= kMostInserted ? count : 2 * count, keys.size())) add(next++);
  const auto worst = [&] { return keys[ranking.PositionOf(kept[count - 1])]; };
  for (T bar = next < keys.size() ? worst() : 0; next < keys.size();) {
    const auto may_beat = [&](T key) { return kGreatest ? !(key <= bar) : !(key >= bar); };
    const size_t end = std::min(next + kBlock, keys.size());
    int rivals = end - next < kBlock;
    for (size_t i = 0; end - next == kBlock && i < kBlock; ++i) rivals += may_beat(keys[next + i]);
    for (; rivals > 0 && next < end; ++next) {
      if (may_beat(keys[next]) && add(next)) bar = worst();
    }
    next = end;
  }
  if (count > kMostInserted) {
    std::ranges::nth_element(kept, kept.begin() + count - 1, std::greater());
    std::sort(kept.begin(), kept.begin() + count, std::greater());
  }
  std::ranges::transform(std::span(kept).first(count), first.begin(), ranking.PositionOf);
}

absl::Status Return(Call& call, int index, Dims shape, const std::vector<int64_t>& values) {
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<int64_t>(index, shape));
  std::ranges::copy(values, output.begin());
  return absl::OkStatus();
}

// (keys[rows, n], k, greatest: bool) -> positions[rows, k]
template <typename T, typename Entry>
absl::Status TopKOf(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto keys, call.Input<T>(0, 2));
  ABSL_ASSIGN_OR_RETURN(const auto k, call.Scalar<int64_t>(1));
  ABSL_ASSIGN_OR_RETURN(const auto greatest, call.Scalar<bool>(2));
  const int64_t rows = keys.shape[0];
  const int64_t length = keys.shape[1];
  if (k < 0 || k > length) return Invalid("cannot take ", k, " of ", length, " elements");
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<int64_t>(0, {rows, k}));
  if (output.empty()) return absl::OkStatus();

  const auto select = greatest ? SelectFirst<true, T, Entry> : SelectFirst<false, T, Entry>;
  std::vector<Entry> kept;
  for (int64_t row = 0; row < rows; ++row)
    select(keys.elements.subspan(row * length, length), output.subspan(row * k, k), kept);
  return absl::OkStatus();
}

absl::Status TopK(Call& call) {
  if (call.Holds<double>(0)) return TopKOf<double, WideEntry>(call);
  if (!call.Holds<float>(0)) return TopKOf<int64_t, WideEntry>(call);
  ABSL_ASSIGN_OR_RETURN(const auto keys, call.Input<float>(0, 2));
  return keys.shape[1] <= UINT32_MAX ? TopKOf<float, uint64_t>(call)
                                     : TopKOf<float, WideEntry>(call);
}

// (rows[n, m], sorted: bool) -> first position[distinct], group[n], size[distinct]
//
// Groups equal rows. The groups are in the order of their rows, or else of first appearance.
template <typename T>
absl::Status UniqueOf(Call& call, const Array<T>& rows) {
  ABSL_ASSIGN_OR_RETURN(const auto sorted, call.Scalar<bool>(1));
  const int64_t count = rows.shape[0];
  const int64_t width = rows.shape[1];
  // This comes first, since empty rows may be more than memory could number.
  ABSL_ASSIGN_OR_RETURN(const auto groups, call.Output<int64_t>(1, {count}));
  const auto before = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(rows.elements.subspan(a * width, width),
                                                rows.elements.subspan(b * width, width),
                                                [](const T& x, const T& y) { return Less(x, y); });
  };
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), before);

  std::vector<int64_t> firsts;
  std::vector<int64_t> first_of(count);
  for (const int64_t row : order) {
    if (firsts.empty() || before(firsts.back(), row)) firsts.push_back(row);
    first_of[row] = firsts.back();
  }
  if (!sorted) std::sort(firsts.begin(), firsts.end());

  const int64_t distinct = std::ssize(firsts);
  std::vector<int64_t> sizes(distinct);
  for (int64_t group = 0; group < distinct; ++group) groups[firsts[group]] = group;
  for (int64_t row = 0; row < count; ++row) {
    groups[row] = groups[first_of[row]];
    ++sizes[groups[row]];
  }
  ABSL_RETURN_IF_ERROR(Return(call, 0, {distinct}, firsts));
  return Return(call, 2, {distinct}, sizes);
}

template <typename T>
absl::Status UniqueNumbers(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, call.Input<T>(0, 2));
  return UniqueOf(call, rows);
}

absl::Status UniqueStrings(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, call.Input<String>(0, 2));
  std::vector<std::string_view> texts;
  for (const String string : rows.elements) texts.push_back(call.TextOf(string));
  return UniqueOf(call, Array<std::string_view>{rows.shape, texts});
}

absl::Status Unique(Call& call) {
  if (call.Holds<String>(0)) return UniqueStrings(call);
  if (call.Holds<float>(0)) return UniqueNumbers<float>(call);
  return call.Holds<double>(0) ? UniqueNumbers<double>(call) : UniqueNumbers<int64_t>(call);
}

// The lower corner, then the upper one.
using Box = std::array<float, 4>;

float Area(const Box& box) {
  return std::max(box[2] - box[0], 0.0f) * std::max(box[3] - box[1], 0.0f);
}

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float shared = Area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? shared / (Area(a) + Area(b) - shared) : 0;
}

// (boxes[images, n, 4], scores[images, classes, n], limit, overlap, floor) -> selected[count, 3]
//
// For each image and class, takes up to `limit` boxes that score above `floor`, best first, but
// none that overlaps a taken one by more than `overlap`. A floor of NaN admits every score. A row
// of the result is an image, a class and a box.
absl::Status NonMaxSuppression(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto boxes, call.Input<float>(0, 3));
  ABSL_ASSIGN_OR_RETURN(const auto scores, call.Input<float>(1, 3));
  ABSL_ASSIGN_OR_RETURN(const auto limit, call.Scalar<int64_t>(2));
  ABSL_ASSIGN_OR_RETURN(const auto overlap, call.Scalar<float>(3));
  ABSL_ASSIGN_OR_RETURN(const auto floor, call.Scalar<float>(4));
  const int64_t images = scores.shape[0];
  const int64_t classes = scores.shape[1];
  const int64_t count = scores.shape[2];
  if (boxes.shape != Dims({images, count, 4})) return Invalid("each score needs a box");
  if (!(overlap >= 0 && overlap <= 1)) {
    return Invalid("the threshold of overlap must be from 0 to 1, but is ", overlap);
  }

  std::vector<int64_t> selected;
  if (count > UINT32_MAX) return Invalid("there can be at most ", UINT32_MAX, " boxes");
  const Ranking<float, uint64_t> ranking(/*greatest=*/true);
  std::vector<uint64_t> candidates;
  std::vector<Box> taken;
  // Without boxes, there may be more images and classes than could be counted.
  const int64_t rows = scores.elements.empty() ? 0 : images * classes;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t image = row / classes;
    const std::span<const float> keys = scores.elements.subspan(row * count, count);
    candidates.resize(count);
    auto end = candidates.begin();
    for (int64_t i = 0; i < count; ++i) {
      *end = ranking.Of(keys[i], i);
      end += std::isnan(floor) || keys[i] > floor;
    }
    // The limit is usually reached long before the last, so a heap sorts no more than it must.
    std::make_heap(candidates.begin(), end);
    for (taken.clear(); end != candidates.begin() && std::ssize(taken) < limit; --end) {
      const int64_t i = ranking.PositionOf(candidates.front());
      std::pop_heap(candidates.begin(), end);
      Box box;
      std::copy_n(&boxes.elements[(image * count + i) * 4], 4, box.begin());
      const auto hides = [&](const Box& b) { return IntersectionOverUnion(b, box) > overlap; };
      if (std::ranges::any_of(taken, hides)) continue;
      taken.push_back(box);
      selected.insert(selected.end(), {image, row % classes, i});
    }
  }
  return Return(call, 0, {std::ssize(selected) / 3, 3}, selected);
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<NonMaxSuppression, 5, 1>("non_max_suppression"),
    Function<TopK, 3, 1>("top_k"),
    Function<Unique, 2, 3>("unique"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
