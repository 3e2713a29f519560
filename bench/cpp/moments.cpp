// The truncated moments, one case at a time as a sweep needs them, and over whole arrays.
#include <benchmark/benchmark.h>

#include "floor.hpp"
#include "math/random.hpp"
#include "math/truncated_gaussian.hpp"

namespace pathep {
namespace {

constexpr int kCases = 1024;

Vector scattered_means(double centre, double spread) {
  Vector means(kCases);
  Stream(0, Purpose::kPlant).normals({}, means);
  return centre + spread * means.array();
}

// Counted for a mean inside two near bounds, the dearest case: two tail integrals, two exponentials
// and a logarithm.
constexpr Work kAllOfACase{160, 8}, kChainOfACase{0, 0, 18, 2};

// Each case waits for the one before it, as a site waits for its neighbour.
void moments_in_sequence(benchmark::State& state, double centre, double spread, Interval interval) {
  const Vector means = scattered_means(centre, spread);
  double carried = 0;
  while (state.KeepRunning()) {
    for (const double mean : means) {
      const auto found =
          truncated_moments<false>(mean + carried, 1.0, 1.0, interval.lower, interval.upper);
      carried = 1e-30 * (found.mean + found.variance);
    }
    benchmark::DoNotOptimize(carried);
  }
  report_floor(state, kCases, kChainOfACase);
}

void moments_of_arrays(benchmark::State& state, double centre, double spread, Interval interval) {
  const Vector means = scattered_means(centre, spread);
  const double variance = 1;
  Matrix out(kCases, 3);
  while (state.KeepRunning()) {
    truncated_moments(kCases, {means.data(), 1}, {&variance, 0}, {&interval.lower, 0},
                      {&interval.upper, 0}, {&out(0, 0), &out(0, 1), &out(0, 2)});
    benchmark::ClobberMemory();
  }
  report_floor(state, kCases, kAllOfACase);
}

BENCHMARK_CAPTURE(moments_in_sequence, inside, 0.0, 0.3, Interval{-2, 2});
BENCHMARK_CAPTURE(moments_in_sequence, tail, 30.0, 3.0, Interval{-2, 2});
BENCHMARK_CAPTURE(moments_in_sequence, narrow, 0.0, 1.0, Interval{0, 1e-3});
BENCHMARK_CAPTURE(moments_in_sequence, mixed, 0.0, 3.0, Interval{-2, 2});
BENCHMARK_CAPTURE(moments_of_arrays, inside, 0.0, 0.3, Interval{-2, 2});
BENCHMARK_CAPTURE(moments_of_arrays, tail, 30.0, 3.0, Interval{-2, 2});
BENCHMARK_CAPTURE(moments_of_arrays, narrow, 0.0, 1.0, Interval{0, 1e-3});
BENCHMARK_CAPTURE(moments_of_arrays, mixed, 0.0, 3.0, Interval{-2, 2});

}  // namespace
}  // namespace pathep
