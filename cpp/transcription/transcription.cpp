#include "transcription/transcription.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr int kLongestEndlessTail = 2000;
constexpr std::size_t kLargestTail = std::size_t{1} << 28;  // doubles
constexpr int kTailCheckPeriod = 8;            // testing for a fixed point costs more than a step
constexpr double kSeenDeviationsInRange = 40;  // at least

void write_quadratic(const Quadratic& cost, Step step, double temperature, Chain::MatrixMap weight,
                     Chain::VectorMap pull) {
  weight.setZero();
  pull.setZero();
  if (cost.empty()) return;
  const int n = cost.weight.rows();
  const auto given = cost.weight.matrix(step);
  weight.topLeftCorner(n, n) = given / temperature;
  pull.head(n) =
      (given.lazyProduct(cost.target.vector(step)) - cost.linear.vector(step)) / temperature;
}

// The steps over which anything that the tail depends on varies; empty if first > last.
std::pair<Step, Step> varying_steps(const Problem& problem) {
  Step first = kEndless, last = -1;
  const auto note = [&](std::initializer_list<const Series*> all) {
    for (const Series* series : all) {
      if (!series->varies()) continue;
      first = std::min(first, series->start());
      last = std::max(last, series->last_change());
    }
  };
  note({&problem.linear.transition, &problem.linear.input, &problem.linear.offset});
  for (const Quadratic* cost : {&problem.control_cost, &problem.state_cost}) {
    note({&cost->weight, &cost->target, &cost->linear});
  }
  for (const Bounds& set : problem.bounds)
    note({&set.matrix, &set.limits.lower, &set.limits.upper});
  return {first, last};
}

// Whether the only rows on the controls are one limit on each, and each has a noise to itself.
// Factors need the control in the state.
bool limits_each_noise(const Problem& problem, const PassiveDynamics& passive,
                       const LinearLimits& limits) {
  if (problem.nonlinear || problem.state_function || problem.end_function ||
      !problem.constraints.empty())
    return false;
  const Series& spread = passive.spread();
  for (Step step = spread.start(); step <= std::max(spread.start(), spread.last_change()); ++step) {
    if (!spread.matrix(step).isDiagonal(0)) return false;
  }
  return limits.are_only_boxes_on_controls();
}

}  // namespace

Transcription::Transcription(std::shared_ptr<const Problem> problem, double margin, Step horizon,
                             double control_spread_share)
    : problem_(std::move(problem)),
      passive_(*problem_),
      limits_(*problem_),
      margin_(margin),
      control_spread_share_(control_spread_share) {
  const int n = problem_->states, m = problem_->controls;
  shape_.noise_sites = control_spread_share < 1 && limits_each_noise(*problem_, passive_, limits_);
  const bool carries_control = problem_->limits_controls() && !shape_.noise_sites;
  shape_.states = n + (limits_.any_on_rate() ? 2 * m : carries_control ? m : 0);
  shape_.coupled = limits_.any_on_rate() ? shape_.states : n;
  shape_.noises = m;
  shape_.rows = limits_.size();
  for (const auto& constraint : problem_->constraints) shape_.rows += constraint->chain_rows();
  shape_.capacity =
      static_cast<int>(horizon > 0 ? std::min(horizon, problem_->steps) : problem_->steps);
  shape_.shared_dynamics = problem_->is_time_invariant() && !passive_.spread().varies();
  shape_.shared_precision = !problem_->state_cost.weight.varies() && !refits_stage_costs();
  shape_.shared_rows = !limits_.directions_vary() && problem_->constraints.empty();
  const bool ends_every_window =
      problem_->end_function || (problem_->steps == kEndless && !problem_->end_cost.empty());
  has_tail_ = shape_.capacity < problem_->steps && !ends_every_window && !refits_stage_costs();
  if (has_tail_) tabulate_tail();
}

// Less where the noise is wide against an actuator's range, which would otherwise narrow the site.
double Transcription::spread_share(const LimitRow& row) const {
  if (!row.on_control) return 1;
  if (!row.firm || control_spread_share_ == 1 || row.limit.width() == 0)
    return control_spread_share_;
  const double deviations = row.limit.width() / std::sqrt(row.margin.unit_variance);
  return std::min(control_spread_share_, deviations / kSeenDeviationsInRange);
}

int Transcription::window(Step step) const {
  return static_cast<int>(std::min<Step>(shape_.capacity, problem_->steps - step));
}

// The message on x[step] from the steps still to come, or null if the end cost applies.
const double* Transcription::tail_message(Step step) const {
  if (has_end_cost(step) || tail_steps_.empty()) return nullptr;
  const auto later =
      std::upper_bound(tail_steps_.begin(), tail_steps_.end(), step, std::greater<>());
  const int n = problem_->states;
  return tail_.data() + std::max<std::ptrdiff_t>(later - tail_steps_.begin() - 1, 0) * n * (n + 1);
}

double Transcription::tail_cost(Step step, const VectorView& state) const {
  const double* message = tail_message(step);
  if (message == nullptr) return 0;
  const int n = problem_->states;
  return state.head(n).dot(0.5 *
                               Eigen::Map<const Matrix>(message, n, n).lazyProduct(state.head(n)) -
                           Eigen::Map<const Vector>(message + n * n, n));
}

void Transcription::write_end(Chain& chain, Step step) const {
  const double* message = tail_message(step);
  if (message == nullptr) {
    write_quadratic(problem_->end_cost, 0, passive_.temperature(), chain.end_precision(),
                    chain.end_shift());
    return;
  }
  const int n = problem_->states;
  chain.end_precision().setZero();
  chain.end_shift().setZero();
  chain.end_precision().topLeftCorner(n, n) = Eigen::Map<const Matrix>(message, n, n);
  chain.end_shift().head(n) = Eigen::Map<const Vector>(message + n * n, n);
}

// The Riccati recursion from the end of the task, on a chain of one stage. Where the data are
// constant and the message has stopped changing, it jumps to the step where they next vary.
void Transcription::tabulate_tail() {
  const Problem& problem = *problem_;
  const int n = problem.states;
  ChainShape shape = shape_;
  shape.capacity = 1;
  Chain chain(shape);
  chain.push_back();
  StageWriter writer(*this);
  LinearLimits limits = limits_;
  write_quadratic(problem.end_cost, 0, passive_.temperature(), chain.end_precision(),
                  chain.end_shift());

  const auto [first_varying, last_varying] = varying_steps(problem);
  Step written = -1;
  int unsettled = 0;
  for (Step step = problem.steps - 1; step >= shape_.capacity; --step) {
    checkpoint();
    const Step like =
        std::max(std::min(step, last_varying), std::min(first_varying, problem.steps));
    const bool constant = step > last_varying || step <= first_varying;
    if (!constant || like != written) {
      writer.write_dynamics(chain, 0, step, problem.linear, problem.linear.offset.vector(step));
      writer.write_state_cost(chain, 0, step);
      int index = 0;
      for (const LimitRow& row : limits.at(step)) {
        chain.set_row(0, index, row.direction.head(shape.states));
        Site& site = chain.site(0, index++);
        site.clear();
        if (row.on_control || !std::isfinite(row.limit.width()) || row.limit.width() == 0) continue;
        site.precision = kTailSpring / square(row.limit.width());
        site.shift = site.precision * (row.limit.lower + row.limit.width() / 2);
      }
      written = constant ? like : -1;
    }
    chain.backward();
    const auto weight = chain.front_precision().topLeftCorner(n, n);
    const auto pull = chain.front_shift().head(n);
    if (!(weight.cwiseAbs().maxCoeff() < 1e150)) break;  // a mode that grows and has no input
    const bool settled = constant && step % kTailCheckPeriod == 0 &&
                         weight.isApprox(chain.end_precision().topLeftCorner(n, n), 1e-10) &&
                         pull.isApprox(chain.end_shift().head(n), 1e-10);
    chain.end_precision().topLeftCorner(n, n) = weight;
    chain.end_shift().head(n) = pull;

    const bool endless = problem.steps == kEndless;
    const bool jump = constant && (settled || (endless && ++unsettled >= kLongestEndlessTail));
    if (jump || step < kEndless / 2) {
      if (tail_.size() > kLargestTail) {
        throw std::length_error(
            "steps is too many: the cost past the horizon has not settled within a table of 2 GiB; "
            "give fewer, or None");
      }
      tail_steps_.push_back(step);
      for (int j = 0; j < n; ++j)
        tail_.insert(tail_.end(), weight.col(j).begin(), weight.col(j).end());
      tail_.insert(tail_.end(), pull.begin(), pull.end());
    }
    if (jump) {
      step = step > last_varying ? last_varying + 1 : 0;
      unsettled = 0;
    }
  }
}

StageWriter::StageWriter(const Transcription& transcription)
    : transcription_(&transcription),
      transition_(Matrix::Zero(transcription.shape().states, transcription.shape().states)),
      noise_(transcription.shape().states, transcription.shape().noises),
      cheapest_(transcription.shape().noises) {
  const int n = transcription.problem().states, m = transcription.problem().controls;
  if (transcription.limits().any_on_rate())
    transition_.block(n + m, n, m, m).diagonal().setConstant(-1);
}

void StageWriter::write_dynamics(Chain& chain, int i, Step step, const Jacobians& plant,
                                 const VectorView& offset, bool matrices) {
  const Problem& problem = transcription_->problem();
  const int n = problem.states, m = problem.controls, states = chain.shape().states;
  const auto input = plant.by_control(step);
  if (matrices) {
    const auto spread = transcription_->passive().spread().matrix(step);
    transition_.topLeftCorner(n, n) = plant.by_state(step);
    noise_.topRows(n) = input.lazyProduct(spread);
    for (int row = n; row < states; row += m) noise_.middleRows(row, m) = spread;
    chain.set_dynamics(i, transition_, noise_);
  }
  transcription_->passive().cheapest(problem, step, cheapest_);
  auto total = chain.offset(i);
  total.head(n) = offset + input.lazyProduct(cheapest_);
  for (int row = n; row < states; row += m) total.segment(row, m) = cheapest_;
}

void StageWriter::write_state_cost(Chain& chain, int i, Step step) const {
  write_quadratic(transcription_->problem().state_cost, step,
                  transcription_->passive().temperature(), chain.precision(i), chain.shift(i));
}

}  // namespace pathep
