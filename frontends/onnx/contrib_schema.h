// Schemas for the ops that libonnx lacks, such as ONNX Runtime's:
//
//   MakeSchema({Reals("X"), Reals("bias?")}, /*outputs=*/1, {{"alpha", 1.0}})

#pragma once

#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/model.h"

namespace heddle::frontend::onnx_import {

// A name that ends in "?" is that of an optional input. Inputs that have the same `variable` must
// have one element type.
Schema::Input Typed(std::string_view name, std::set<DType> dtypes, std::string variable = "");
Schema::Input Reals(std::string_view name, std::string variable = "T");  // Of 16 bits or more.
Schema::Input Bytes(std::string_view name, std::string variable = "T");  // i8 or u8.
Schema::Input Singles(std::string_view name);                            // f32.
Schema::Input Integers(std::string_view name);                           // i32 or i64.
Schema::Input Anything(std::string_view name, std::string variable = "T");

// Stands for the rest of the inputs, which the converter refuses.
Schema::Input Further();

inline constexpr int64_t kNo = 0;

// An attribute's default also gives its kind. Those in `required` are integers.
Schema MakeSchema(std::vector<Schema::Input> inputs, int outputs, Attributes defaults = {},
                  std::initializer_list<const char*> required = {});

// ONNX Runtime takes this opset, but libonnx knows only those before it.
inline constexpr int kNewestOpset = 28;
void AmendForOpset28(std::string_view op, Schema& schema);

// The schema that the converter of `op` brings, or null.
std::shared_ptr<const Schema> ContribSchema(std::string_view op);

}  // namespace heddle::frontend::onnx_import
