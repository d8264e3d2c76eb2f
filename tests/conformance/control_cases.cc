#include "tests/conformance/case.h"

namespace heddle::conformance {

std::vector<Case> ControlCases() {
  return {
      {"if_with_results_of_two_shapes",
       R"(func @main(%x: f32[n], %c: bool[]) {
  %e = exp(%x)
  %a, %b = if(%c, symbols = [m]) {
    %twice = concat(%e, %x, axis = 0)
    yield %twice, %x
  } {
    yield %x, %e
  }
  %y = neg(%a)
  return %y, %b
})",
       {{"n=5 %c=1"}, {"n=5 %c=0"}, {"n=0 %c=1"}, {"n=37 %c=1"}}},
      {"if_on_a_computed_condition",
       R"(func @main(%x: f32[5], %i: i64[2]) {
  %zero = constant(value = f32[] {0})
  %sum = reduce(%x, combiner = "add", axes = [0])
  %c = lt(%zero, %sum)
  %y = if(%c, symbols = []) {
    %picked = gather(%x, %i, axis = 0) from "pick"
    yield %picked
  } {
    %default = random(f32[2])
    yield %default
  }
  return %y
})",
       {{"%x=1,2 %i=0,3"}, {"%x=-1 %i=9"}, {"%x=1 %i=9", "pick.*out of range"}, {"%x=2,1 %i=1"}}},
      {"counted_loop_over_rows",
       R"(func @main(%x: f32[t,n,20], %h0: f32[n,20]) {
  %w = random(f32[20,20])
  %zero = constant(value = i64[] {0})
  %one = constant(value = i64[] {1})
  %count = compute(te = te() { c[] = t yield c })
  %start = lt(%zero, %count)
  %none = slice(%x, starts = [0, 0, 0], steps = [1, 1, 1], shape = [0, n, 20])
  %done, %last, %before, %all = loop(%start, %zero, %h0, %h0, %none, symbols = [m])
      (%i: i64[], %h: f32[n,20], %old: f32[n,20], %stack: f32[k,n,20]) {
    %input = gather(%x, %i, axis = 0)
    %product = matmul(%h, %w)
    %sum = add(%input, %product)
    %mixed = sub(%sum, %old)
    %new = sigmoid(%mixed)
    %row = reshape(%new, shape = [1, n, 20])
    %higher = append(%stack, %row)
    %next = add(%i, %one)
    %more = lt(%next, %count)
    yield %more, %next, %new, %h, %higher
  }
  return %last, %before, %all
})",
       {{"t=5 n=1"}, {"t=3 n=29"}, {"t=0 n=2"}, {"t=2 n=0"}, {"t=1 n=12"}}},
      {"counted_loop_that_mixes_rows",
       R"(func @main(%x: f32[n,4]) {
  %zero = constant(value = i64[] {0})
  %one = constant(value = i64[] {1})
  %count = constant(value = i64[] {3})
  %start = lt(%zero, %count)
  %done, %y = loop(%start, %zero, %x, symbols = []) (%i: i64[], %h: f32[n,4]) {
    %reversed = slice(%h, starts = [n - 1, 0], steps = [-1, 1], shape = [n, 4])
    %bent = tanh(%h)
    %new = add(%bent, %reversed)
    %next = add(%i, %one)
    %more = lt(%next, %count)
    yield %more, %next, %new
  }
  return %y
})",
       {{"n=30"}, {"n=1"}}},
      {"loop_that_swaps_values",
       R"(func @main(%x: f32[n], %y: f32[n], %count: i64[]) {
  %zero = constant(value = i64[] {0})
  %one = constant(value = i64[] {1})
  %step = tanh(%x)
  %start = lt(%zero, %count)
  %done, %p, %q, %r = loop(%start, %zero, %x, %y, %x, symbols = [])
      (%i: i64[], %a: f32[n], %b: f32[n], %total: f32[n]) {
    %next = add(%i, %one)
    %more = lt(%next, %count)
    %term = mul(%a, %step)
    %sum = add(%total, %term)
    yield %more, %next, %b, %a, %sum
  }
  return %done, %p, %q, %r
})",
       {{"n=19 %count=3"}, {"n=19 %count=0"}, {"n=2 %count=4"}, {"n=0 %count=2"}}},
      {"loop_that_grows_a_value",
       R"(func @main(%x: f32[n,3], %limit: i64[]) {
  %start = constant(value = bool[] {true})
  %all = loop(%start, %x, symbols = [total]) (%rows: f32[m,3]) {
    %sum = reduce(%rows, combiner = "add", axes = [0])
    %row = sin(%sum)
    %longer = concat(%rows, %row, axis = 0)
    %length = sizes(values = [m + 1], shape = [])
    %more = lt(%length, %limit)
    yield %more, %longer
  }
  %y = transpose(%all, perm = [1, 0])
  return %y
})",
       {{"n=2 %limit=6"}, {"n=0 %limit=0"}, {"n=40 %limit=43"}}},
      {"if_inside_a_loop",
       R"(func @main(%x: f32[3,9], %n: i32[]) {
  %w = random(f32[9,9])
  %zero = constant(value = i32[] {0})
  %one = constant(value = i32[] {1})
  %start = lt(%zero, %n)
  %left, %y = loop(%start, %n, %x, symbols = []) (%i: i32[], %state: f32[3,9]) {
    %bit = and(%i, %one)
    %odd = eq(%bit, %one)
    %changed = if(%odd, symbols = []) {
      %product = matmul(%state, %w)
      %squashed = tanh(%product)
      yield %squashed
    } {
      yield %state
    }
    %next = sub(%i, %one)
    %more = lt(%zero, %next)
    yield %more, %next, %changed
  }
  return %y
})",
       {{"%n=4"}, {"%n=0"}, {"%n=1"}}},
      {"sizes_read_from_data",
       R"(func @main(%x: f32[20], %range: i32[2]) {
  %positive = neg(%range)
  read_sizes(%positive, symbols = [first, count]) from "bounds"
  %part = slice(%x, starts = [first], steps = [1], shape = [count]) from "part"
  %y = softmax(%part, axis = 0, log = 0)
  return %y
})",
       {{"%range=-2,-17"},
        {"%range=-4,-17", "part.*reaches outside"},
        {"%range=0,1", "bounds.*negative"},
        {"%range=-3,0"},
        {"%range=0,-20"}}},
      {"signed_size_read_from_data",
       R"(func @main(%x: f32[7], %shift: i64[]) {
  read_sizes(%shift, symbols = [signed(s)])
  %zero = constant(value = f32[] {0})
  %y = pad(%x, %zero, before = [signed(s)], after = [-signed(s)])
  return %y
})",
       {{"%shift=2"}, {"%shift=-3"}, {"%shift=9"}}},
      {"requirement",
       R"(func @main(%x: f32[n]) {
  require(condition = [n % 2 == 0], message = "the length is odd") from "pairs"
  %y = abs(%x)
  return %y
})",
       {{"n=4"}, {"n=3", "pairs.*the length is odd"}, {"n=0"}}},
  };
}

}  // namespace heddle::conformance
