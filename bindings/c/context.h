#pragma once

#include "absl/functional/function_ref.h"
#include "heddle/heddle.h"
#include "runtime/exec/dispatcher.h"

#pragma GCC visibility push(hidden)
namespace heddle::c_api {

// Runs `work`, unless the context is null or another thread is using it.
absl::Status Use(HeddleContext* context,
                 absl::FunctionRef<absl::Status(runtime::Dispatcher&)> work);

}  // namespace heddle::c_api
#pragma GCC visibility pop
