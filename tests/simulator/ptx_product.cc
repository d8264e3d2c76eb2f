// Tensor cores. The fragments' layouts are CuTe's, and so owe nothing to Heddle's own table.

#include <cstdio>
#include <cute/atom/mma_atom.hpp>

#include "tests/simulator/block.h"
#include "tests/simulator/kernel.h"
#include "tests/simulator/product.h"
#include "tests/simulator/ptx.h"

namespace heddle::simulator::ptx {
namespace {

constexpr int kWarp = 32;
constexpr int kWarpGroup = 128;

using Words = std::vector<uint32_t>;

Words WordsOf(const Frame& frame, const Operand& operand) {
  Words words;
  for (const Slot slot : operand.slots) words.push_back(frame.Get<uint32_t>(slot));
  return words;
}

void SetWords(Frame& frame, const Operand& operand, const Words& words) {
  for (size_t i = 0; i < words.size(); ++i) frame.slots[operand.slots[i]] = words[i];
}

ElementType TakeType(Instruction& in) {
  return ElementType(in.TakeOneOf({"f32", "f16", "bf16", "s32", "s8", "u8"}));
}

// Calls `visit` with each thread and place of a fragment, and the row and column there.
template <typename Layout>
void ForEachPlace(int rows, auto visit) {
  for (int thread = 0; thread < cute::size<0>(Layout()); ++thread) {
    for (int place = 0; place < cute::size<1>(Layout()); ++place) {
      const int position = Layout()(thread, place);
      visit(thread, place, position % rows, position / rows);
    }
  }
}

template <typename Operation>
Step Mma(Instruction& in) {
  using Traits = cute::MMA_Traits<Operation>;
  constexpr int kM = cute::size<0>(typename Traits::Shape_MNK());
  constexpr int kN = cute::size<1>(typename Traits::Shape_MNK());
  constexpr int kK = cute::size<2>(typename Traits::Shape_MNK());
  const ElementType sums = TakeType(in);
  const ElementType a = TakeType(in);
  const ElementType b = TakeType(in);
  TakeType(in);
  return [=, operands = in.operands, site = in.site](Frame& frame) {
    struct Lane {
      Words a, b, sums;
    } own = {WordsOf(frame, operands[1]), WordsOf(frame, operands[2]), WordsOf(frame, operands[3])};
    Together(kWarp, site, own, [&](auto lane) {
      Product product(kM, kN, kK);
      ForEachPlace<typename Traits::ALayout>(kM, [&](int thread, int place, int row, int k) {
        product.a(row, k) = a.Read(lane(thread).a.data(), place);
      });
      ForEachPlace<typename Traits::BLayout>(kN, [&](int thread, int place, int column, int k) {
        product.b(column, k) = b.Read(lane(thread).b.data(), place);
      });
      ForEachPlace<typename Traits::CLayout>(kM, [&](int thread, int place, int row, int column) {
        sums.Add(lane(thread).sums[place], product(row, column));
      });
    });
    SetWords(frame, operands[0], own.sums);
  };
}

// Reads an operand of wgmma, which has two columns of 16 bytes. CuTe calls this layout K_INTER.
void ReadShared(const cute::GmmaDescriptor& descriptor, int rows, const ElementType& type,
                std::vector<Span>& pinned, auto element) {
  const auto& fields = descriptor.bitfield;
  if (fields.layout_type_ != 0) Fault("the simulator has no swizzled operands");
  const auto layout =
      cute::make_layout(cute::make_shape(cute::make_shape(8, rows / 8), 2),
                        cute::make_stride(cute::make_stride(1, int{fields.stride_byte_offset_}),
                                          int{fields.leading_byte_offset_}));
  const int run = 16 / type.bytes();
  for (int row = 0; row < rows; ++row) {
    for (int half = 0; half < 2; ++half) {
      const Span span = pinned.emplace_back(
          &shared_window[0] + 16 * (fields.start_address_ + layout(row, half)), 16);
      Pin(span);
      for (int k = 0; k < run; ++k) element(row, half * run + k) = type.Read(span.start, k);
    }
  }
}

// The sums are there at once, but it is a fault to store anything before they have been awaited.
template <int kN>
Step GroupMma(Instruction& in) {
  const ElementType sums = TakeType(in);
  const ElementType a = TakeType(in);
  const ElementType b = TakeType(in);
  return [=, operands = in.operands, site = in.site](Frame& frame) {
    // It accumulates, and neither negates nor transposes.
    for (size_t i = 3; i < operands.size(); ++i) {
      if (frame.Get<uint8_t>(operands[i].slots[0]) != (i < 6 ? 1 : 0))
        Fault("the simulator has only plain wgmma");
    }
    struct Lane {
      Words sums;
      uint64_t a, b;
      Pending& pending;
    } own = {WordsOf(frame, operands[0]), frame.slots[operands[1].slots[0]],
             frame.slots[operands[2].slots[0]], frame.pending};
    Together(kWarpGroup, site, own, [&](auto lane) {
      Product product(64, kN, 32 / a.bytes());
      std::vector<Span>& pinned = lane(0).pending.products.back();
      ReadShared(own.a, 64, a, pinned, std::bind_front(&Product::a, &product));
      ReadShared(own.b, kN, b, pinned, std::bind_front(&Product::b, &product));
      ForEachPlace<cute::GMMA::CLayout_64xN<kN>>(
          64, [&](int thread, int place, int row, int column) {
            if (lane(thread).a != own.a || lane(thread).b != own.b)
              Fault("divergence: threads give wgmma different operands");
            sums.Add(lane(thread).sums[place], product(row, column));
          });
    });
    SetWords(frame, operands[0], own.sums);
    frame.pending.is_multiplying = true;
  };
}

Step AwaitProducts(const Instruction& in) {
  return [left = in.slot(0), site = in.site](Frame& frame) {
    Together(kWarpGroup, site, frame.pending, [&](auto lane) {
      for (int i = 0; i < kWarpGroup; ++i) {
        for (auto& groups = lane(i).products; groups.size() > frame.slots[left] + 1;
             groups.pop_front())
          std::ranges::for_each(groups.front(), Unpin);
      }
      const bool any = !std::ranges::all_of(lane(0).products, &std::vector<Span>::empty);
      for (int i = 0; i < kWarpGroup; ++i) lane(i).is_multiplying = any;
    });
  };
}

}  // namespace

Step DecodeProduct(Instruction& in) {
  if (!in.Take("sync") || !in.Take("aligned")) return {};
  if (in.opcode == "mma" && in.Take("row") && in.Take("col")) {
    // All types of one width have the same layouts.
    if (in.Take("m16n8k16")) return Mma<cute::SM80_16x8x16_F32F16F16F32_TN>(in);
    if (in.Take("m16n8k32")) return Mma<cute::SM80_16x8x32_S32S8S8S32_TN>(in);
  }
  if (in.opcode != "wgmma") return {};
  if (in.Take("fence")) return [](Frame&) {};
  if (in.Take("commit_group")) return [](Frame& frame) { frame.pending.products.emplace_back(); };
  if (in.Take("wait_group")) return AwaitProducts(in);
  if (!in.Take("mma_async")) return {};
  if (in.Take("m64n64k16") || in.Take("m64n64k32")) return GroupMma<64>(in);
  if (in.Take("m64n128k16") || in.Take("m64n128k32")) return GroupMma<128>(in);
  if (in.Take("m64n256k16") || in.Take("m64n256k32")) return GroupMma<256>(in);
  return {};
}

}  // namespace heddle::simulator::ptx
