// One whole sweep, backward and forward, over a chain whose sites are all active.
#include "ep/sweep.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>

#include "math/random.hpp"

namespace pathep {
namespace {

constexpr int kStages = 100;

Matrix normal_matrix(int rows, int columns, std::uint32_t index) {
  Vector entries(rows * columns);
  Stream(0, Purpose::kPlant, index).normals({}, entries);
  return entries.reshaped(rows, columns);
}

// A dense, lightly damped plant, with a quarter as many noises and bounded states as states.
Chain bounded_chain(int states) {
  const int few = std::max(states / 4, 1);
  Chain chain({states, few, few, kStages, 0, true, true, true});
  const Matrix coupling = normal_matrix(states, states, 0) / states;
  const Matrix transition =
      0.98 * Matrix::Identity(states, states) + 0.1 * (coupling - coupling.transpose());
  const Matrix noise = 0.1 * normal_matrix(states, few, 1).rowwise().normalized();
  for (int i = 0; i < kStages; ++i) {
    chain.push_back();
    chain.set_dynamics(i, transition, noise);
    for (int row = 0; row < few; ++row) {
      chain.set_row(i, row, Vector::Unit(states, row));
      Site& site = chain.site(i, row);
      site.bounds = site.limit = {-0.2, 0.4};
      site.unit_variance = 0.01;
    }
  }
  return chain;
}

void warm_sweep(benchmark::State& state) {
  const int states = static_cast<int>(state.range(0));
  Chain chain = bounded_chain(states);
  const Vector start = Vector::Zero(states);
  const auto residual = [&] { return sweep(chain, start, kStages, {}).residual; };
  for (int i = 0; i < 50; ++i) residual();
  if (!(residual() < 1e-3)) state.SkipWithError("the sweeps did not converge");
  while (state.KeepRunning()) benchmark::DoNotOptimize(residual());
  state.counters["per stage"] = {
      kStages, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

BENCHMARK(warm_sweep)->DenseRange(1, 5)->Arg(8)->Arg(12)->Arg(13)->Arg(24)->Arg(48);

}  // namespace
}  // namespace pathep
