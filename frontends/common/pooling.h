// Pools.

#pragma once

#include "frontends/common/term.h"
#include "frontends/common/window.h"

namespace heddle::frontend {

struct Pooling {
  Ints size;
  Window window;
  // The padding that the model declares. If the count of windows is rounded up, theirs hangs over
  // it.
  Exprs declared_after;
};

// Settles the padding of a window of constant size. `rounds_up` admits a last, partial window.
Pooling PoolingOf(const Term& x, Window window, bool rounds_up);

Term Pool(const Term& x, std::string combiner, const Pooling& pooling);
// How many elements each window averages: those of the image, and maybe of the declared padding.
// It has the element type of `sum`.
Term AverageDivisor(Pooling pooling, const Term& x, const Term& sum, bool counts_padding);
Term MeanPool(const Term& x, const Pooling& pooling, bool counts_padding);

// Where in `x`, flattened, each window first has its maximum.
Term MaximumPositions(const Term& x, const Term& maxima, const Window& window, bool column_major);

}  // namespace heddle::frontend
