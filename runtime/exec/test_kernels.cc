// Stands in for generated code. It is built once per FUNCTION, under the same symbol.

#include <cmath>
#include <cstdint>

[[maybe_unused]] static float AddOne(float x) { return x + 1; }

extern "C" int32_t Apply(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
                         void* scratch) {
  for (int64_t i = begin; i < end; ++i) {
    static_cast<float*>(buffers[1])[i] = FUNCTION(static_cast<const float*>(buffers[0])[i]);
  }
  return 0;
}
