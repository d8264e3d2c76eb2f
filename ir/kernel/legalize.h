#pragma once

#include "ir/te.h"

namespace heddle::te {

// Returns a program that does the same to the same bytes, with no narrow type or string in it. So
// no code generator need know those types:
//
//   te(x: i4[n,8]) { y[i: n, j: 8] = f32(x[i, j]) }
//   =>  te(x: u8[n,4]) { y[i: n, j: 8] = f32(sign_extend(shr(x[i, j // 2], j % 2 * 4))) }
//
// Inputs and outputs keep their order. A string becomes a u64, and a narrow type u8. The shape of
// a packed tensor becomes that of its bytes, which is a vector unless its rows are whole bytes.
// Padding bits are written as zeros. A program that has no such types is returned as it is.
Program Legalize(const Program& program);

}  // namespace heddle::te
