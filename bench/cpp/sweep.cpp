// The passes over a chain whose sites are all active.
#include "qp/sweep.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>

#include "floor.hpp"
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
    }
  }
  return chain;
}

// The work of one stage, on matrices that are not padded and whose symmetry is used in full.
struct StageWork {
  explicit StageWork(const Chain& chain)
      : n(chain.shape().states), few(chain.shape().noises), product(1 + std::log2(n)) {}

  Work means() const { return {n * n + 2 * n * few, 0, product + few * (product + 1), 0}; }
  Work backward() const {
    return {1.5 * n * n * n + (2 + 1.5 * few) * n * n, 0, 2 * product + few * (2 * product + 2),
            few};
  }
  // A site's fit is a chain of three divisions, a root and about 18 other operations.
  Work sweep() const {
    const Work back = backward();
    return {back.operations + 1.5 * n * n * n + (1 + 2.5 * few) * n * n, 0,
            back.chained_operations + 2 * product + few * (2 * product + 2 + 18),
            back.chained_divisions + 4 * few};
  }

  double n, few;   // states; noises, and as many sites
  double product;  // the chain of a matrix product, summed as a tree
};

constexpr SweepOptions kInRealTime{Effort::kRealTime};

template <class Pass>
void time_pass(benchmark::State& state, Work (StageWork::*work)() const, Pass pass) {
  Chain chain = bounded_chain(static_cast<int>(state.range(0)));
  const Vector start = Vector::Zero(chain.shape().states);
  const Rows rows(chain.shape().rows * kStages, {{-0.2, 0.4}, {-0.2, 0.4}, 0.01});
  double residual = 0;
  for (int i = 0; i < 50; ++i) residual = sweep(chain, rows, start, kStages, kInRealTime).residual;
  if (!(residual < kSettings.ep.residual.real_time))
    state.SkipWithError("the sweeps did not converge");
  while (state.KeepRunning()) pass(chain, rows, start);
  report_floor(state, kStages, (StageWork(chain).*work)());
}

void mean_pass(benchmark::State& state) {
  time_pass(state, &StageWork::means,
            [](Chain& chain, const Rows&, const Vector& start) { chain.propagate_means(start); });
}

void backward_pass(benchmark::State& state) {
  time_pass(state, &StageWork::backward, [](Chain& chain, const Rows&, const Vector&) {
    chain.touch(kStages - 1);
    chain.backward();
  });
}

void whole_sweep(benchmark::State& state) {
  time_pass(state, &StageWork::sweep, [](Chain& chain, const Rows& rows, const Vector& start) {
    sweep(chain, rows, start, kStages, kInRealTime);
  });
}

void at_many_sizes(benchmark::internal::Benchmark* timed) {
  for (const int states : {1, 2, 4, 5, 8, 12, 16, 17, 24, 48}) timed->Arg(states);
}

BENCHMARK(mean_pass)->Apply(at_many_sizes);
BENCHMARK(backward_pass)->Apply(at_many_sizes);
BENCHMARK(whole_sweep)->Apply(at_many_sizes);

}  // namespace
}  // namespace pathep
