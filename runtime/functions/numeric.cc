// The fast Fourier transform, and the sources of randomness.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

using Complex = std::complex<double>;

// std::complex's own product calls a library function, to rescue infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi i k / n)
Complex RootOfUnity(size_t k, size_t n) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
}

// The discrete Fourier transform of one positive length, in O(n log n) steps even if that is prime.
// The libraries on conda-forge that can do this are under the GPL, or for one vendor's machines.
class Fourier {
 public:
  explicit Fourier(size_t length)
      : padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
    for (size_t k = 0; k < padded_ / 2; ++k) roots_.push_back(RootOfUnity(k, padded_));
    if (padded_ == length) return;
    filter_.resize(padded_);
    for (size_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
      chirp_.push_back(RootOfUnity(square, 2 * length));
      filter_[k] = filter_[(padded_ - k) % padded_] =
          std::conj(chirp_[k]) / static_cast<double>(padded_);
    }
    TransformPadded(filter_);
  }

  void Transform(std::vector<Complex>& x) {
    if (chirp_.empty()) return TransformPadded(x);
    // Bluestein's algorithm: since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with
    // a chirp, which can be padded to a power of two.
    for (size_t k = 0; k < chirp_.size(); ++k) x[k] = Times(x[k], chirp_[k]);
    x.resize(padded_);
    TransformPadded(x);
    for (size_t k = 0; k < padded_; ++k) x[k] = std::conj(Times(x[k], filter_[k]));
    TransformPadded(x);
    x.resize(chirp_.size());
    for (size_t k = 0; k < chirp_.size(); ++k) x[k] = Times(std::conj(x[k]), chirp_[k]);
  }

 private:
  // Stockham's radix-2 passes, which go from one buffer to the other and so need no reordering.
  void TransformPadded(std::vector<Complex>& x) {
    scratch_.resize(padded_);
    const size_t half = padded_ / 2;
    for (size_t run = 1; run < padded_; run *= 2) {
      for (size_t start = 0; start < half; start += run) {
        const Complex root = roots_[start];
        for (size_t k = start; k < start + run; ++k) {
          const Complex a = x[k];
          const Complex b = x[k + half];
          scratch_[start + k] = a + b;
          scratch_[start + k + run] = Times(a - b, root);
        }
      }
      std::swap(x, scratch_);
    }
  }

  size_t padded_;
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_;   // Empty if the length is a power of two.
  std::vector<Complex> filter_;  // The transform of the conjugate chirp.
  std::vector<Complex> scratch_;
};

// (signals[count, n, 2]) -> spectra[count, n, 2], as real and imaginary parts
template <typename T>
absl::Status FftOf(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto signals, call.Input<T>(0, 3));
  if (signals.shape[2] != 2) return Invalid("a complex number must have two parts");
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<T>(0, signals.shape));
  if (output.empty()) return absl::OkStatus();

  std::vector<Complex> x(signals.shape[1]);
  Fourier fourier(x.size());
  const T* from = signals.elements.data();
  for (auto to = output.begin(); to != output.end();) {
    for (Complex& value : x) {
      value = Complex(from[0], from[1]);
      from += 2;
    }
    fourier.Transform(x);
    for (const Complex value : x) {
      *to++ = static_cast<T>(value.real());
      *to++ = static_cast<T>(value.imag());
    }
  }
  return absl::OkStatus();
}

absl::Status Fft(Call& call) {
  return call.Holds<double>(0) ? FftOf<double>(call) : FftOf<float>(call);
}

// () -> i64[], different each time
absl::Status RandomSeed(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<int64_t>(0, {}));
  // No generator is kept, since a forked process would repeat its parent's seeds.
  std::random_device device;
  output[0] = static_cast<int64_t>(std::uniform_int_distribution<uint64_t>()(device));
  return absl::OkStatus();
}

// () -> i64[], which is 0 the first time that the node runs, then 1, and so on
absl::Status NextInStream(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<int64_t>(0, {}));
  output[0] = call.NextInStream();
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<NextInStream, 0, 1>("next_in_stream"),
    Function<Fft, 1, 1>("fft"),
    Function<RandomSeed, 0, 1>("random_seed"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
