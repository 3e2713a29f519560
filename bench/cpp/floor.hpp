// What this processor's arithmetic costs, and from that the least time that a kernel could take.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "math/simd.hpp"

namespace pathep {

// Some work: all of its operations, and the longest chain of them that wait for each other.
// A multiply-add counts as one operation, and a square root as a division.
struct Work {
  double operations = 0, divisions = 0;
  double chained_operations = 0, chained_divisions = 0;
};

// The least seconds per call of step(value), which takes each of `Count` values in turn.
template <class Value, int Count, class Step>
double seconds_per_operation(Step step) {
  constexpr int kRounds = 20'000;
  double least = kInfinity, seed = 1.5;
  for (int trial = 0; trial < 20; ++trial) {
    std::array<Value, Count> values;
    for (Value& value : values) benchmark::DoNotOptimize(seed), value = simd::fill<Value>(seed);
    const auto started = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) {
      for (Value& value : values) value = step(value);
    }
    for (const Value& value : values) benchmark::DoNotOptimize(simd::sum(value));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    least = std::min(least, taken.count() / (kRounds * Count));
  }
  return least;
}

// Reports the time of each of the `count` pieces of work in an iteration, and the floor's share of
// that time. The floor is the longer of full vector units and the chain.
inline void report_floor(benchmark::State& state, int count, const Work& work) {
  const auto multiply_add = [](auto x) { return x * 0.999 + 0.5; };
  const auto divide = [](auto x) { return 2.1 / x; };
  static const double operation = seconds_per_operation<simd::Pack<>, 10>(multiply_add);
  static const double division = seconds_per_operation<simd::Pack<>, 10>(divide);
  static const double operation_latency = seconds_per_operation<double, 1>(multiply_add);
  static const double division_latency = seconds_per_operation<double, 1>(divide);
  const double arithmetic =
      std::max(work.operations * operation, work.divisions * division) / simd::kLanes;
  const double latency =
      work.chained_operations * operation_latency + work.chained_divisions * division_latency;
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["each"] = {static_cast<double>(count), kRate | benchmark::Counter::kInvert};
  state.counters["floor"] = {count * std::max(arithmetic, latency), kRate};
  state.SetLabel(arithmetic > latency ? "arithmetic" : "latency");
}

}  // namespace pathep
