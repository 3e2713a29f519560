#include "transcription/terminal_cost.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "base/threads.hpp"
#include "math/linear_algebra.hpp"
#include "transcription/stage_writer.hpp"

namespace pathep {
namespace {

constexpr const Settings::TerminalCost& kTerminal = kSettings.terminal_cost;
constexpr std::size_t kLargestTable = std::size_t{1} << 28;  // doubles
constexpr int kCheckPeriod = 8;  // testing for a fixed point costs more than a step

Chain one_stage(const Transcription& transcription) {
  ChainShape shape = transcription.shape();
  shape.capacity = 1;
  shape.rows = transcription.limits().size();
  Chain chain(shape);
  chain.push_back();
  return chain;
}

// The covariance that planning noise gives x over a horizon, by doubling.
Matrix horizon_covariance(const Transcription& transcription, const Jacobians& plant, Step step) {
  const Matrix noise = plant.by_control(step) * transcription.passive().spread().matrix(step);
  Matrix covariance = noise * noise.transpose(), power = plant.by_state(step);
  for (int steps = 1; steps < transcription.shape().capacity; steps *= 2) {
    checkpoint();
    covariance += power * covariance * power.transpose();
    power = (power * power).eval();
  }
  return covariance;
}

// Writes the steps past the horizon into a chain of one stage.
class TailWriter {
 public:
  TailWriter(const Transcription& transcription, const LocalModel* local, Step first)
      : transcription_(transcription),
        local_(local),
        plant_(transcription.problem().nonlinear ? local->dynamics
                                                 : transcription.problem().linear),
        writer_(transcription),
        limits_(transcription.limits()),
        first_(first) {}

  void write_end(Chain& chain) const {
    const Problem& problem = transcription_.problem();
    write_quadratic(problem.end_cost, 0, temperature(), chain.end_precision(), chain.end_shift());
    if (local_ != nullptr)
      turn_target(problem, problem.end_cost, 0, temperature(), local_->state, chain.end_shift());
  }

  void write(Chain& chain, Step step) {
    const Problem& problem = transcription_.problem();
    const int n = problem.states;
    writer_.write_dynamics(chain, 0, step, plant_, plant_.offset.vector(step));
    writer_.write_costs(chain, 0, step);
    if (local_ != nullptr)
      turn_target(problem, problem.state_cost, step, temperature(), local_->state, chain.shift(0));
    if (problem.state_function) {
      chain.precision(0).topLeftCorner(n, n) += local_->hessian;
      chain.shift(0).head(n) += local_->hessian.lazyProduct(local_->state) - local_->gradient;
    }
    int index = 0;
    for (const LimitRow& row : limits_.at(step)) {
      chain.set_row(0, index, row.direction.head(chain.shape().states));
      Site& site = chain.site(0, index++);
      site.clear();
      if (!has_spring(row)) continue;
      site.precision = kTerminal.spring / square(row.limit.width());
      site.shift = site.precision * (row.limit.lower + row.limit.width() / 2);
    }
  }

 private:
  double temperature() const { return transcription_.passive().temperature(); }

  bool has_spring(const LimitRow& row) {
    const double width = row.limit.width();
    if (row.on_control || !row.is_hard() || !std::isfinite(width) || width == 0) return false;
    if (covariance_.size() == 0) covariance_ = horizon_covariance(transcription_, plant_, first_);
    const auto direction = row.direction.head(covariance_.rows());
    return !(square(width / kTerminal.widest_interval) >
             direction.dot(covariance_.lazyProduct(direction)));
  }

  const Transcription& transcription_;
  const LocalModel* local_;
  const LinearDynamics& plant_;
  StageWriter writer_;
  LinearLimits limits_;
  Step first_;
  Matrix covariance_;
};

// Returns false once a mode that grows and has no input is about to overflow.
bool step_back(Chain& chain, Step count) {
  if (count % kCheckPeriod == 0) checkpoint();
  chain.backward();
  return chain.front_precision().diagonal().maxCoeff() < 1e150;
}

void pass_on_message(Chain& chain) {
  chain.end_precision() = chain.front_precision();
  chain.end_shift() = chain.front_shift();
}

// Whether the message has changed by less than this share in a step, in each state's own units.
bool is_steady(Chain& chain, double share, bool with_shift) {
  const Eigen::ArrayXd now = chain.front_precision().diagonal().cwiseAbs();
  if (!((now - chain.end_precision().diagonal().array().abs()).abs() <= share * now).all())
    return false;
  const Eigen::ArrayXd shift = chain.front_shift();
  const double largest = (now > 0).select(shift.square() / now, 0).maxCoeff();
  return !with_shift ||
         ((shift - chain.end_shift().array()).square() <= square(share) * largest * now).all();
}

// Whether two messages have the same precision, in each state's own units.
bool is_alike(const MatrixView& a, const MatrixView& b) {
  for (Eigen::Index j = 0; j < a.rows(); ++j) {
    for (Eigen::Index i = 0; i <= j; ++i) {
      if (!(square(a(i, j) - b(i, j)) <= square(kTerminal.alike) * a(i, i) * a(j, j))) return false;
    }
  }
  return true;
}

}  // namespace

Forecast forecast(const Transcription& transcription, const LocalModel& local, Step first) {
  const Problem& problem = transcription.problem();
  const int n = problem.states, m = problem.controls;
  Chain chain = one_stage(transcription);
  TailWriter writer(transcription, &local, first);
  writer.write_end(chain);
  writer.write(chain, first);
  const Step remaining = problem.steps - first;
  Forecast result{
      remaining <= kTerminal.longest_lookahead ? remaining : transcription.shape().capacity,
      Matrix(0, n + m)};
  for (Step taken = 1; taken <= std::min<Step>(remaining, kTerminal.longest_lookahead); ++taken) {
    if (!step_back(chain, taken)) break;
    if (taken % kCheckPeriod == 0 && is_steady(chain, kTerminal.local_accuracy, false)) {
      result.lookahead = std::min(2 * taken, remaining);  // the shift settles half as fast
      break;
    }
    pass_on_message(chain);
  }

  Vector state = Vector::Zero(chain.shape().states), control(m);
  state.head(n) = local.state;
  if (transcription.carries_rate()) state.segment(n, m) = local.control;
  for (Step ahead = 0; ahead < result.lookahead && state.allFinite(); ++ahead) {
    chain.propagate_means(state);
    if ((ahead & (ahead - 1)) == 0) {
      transcription.centre(first, control);
      control += transcription.passive().spread().matrix(first).lazyProduct(chain.noise_mean(0));
      result.points.conservativeResize(result.points.rows() + 1, n + m);
      result.points.bottomRows(1) << state.head(n).transpose(), control.transpose();
    }
    state = chain.mean(0);
  }
  return result;
}

TerminalCost::TerminalCost(const Transcription& transcription)
    : first_(transcription.shape().capacity) {
  tabulate(transcription, nullptr, transcription.problem().steps);
  for (std::size_t entry = 0; entry < steps_.size(); ++entry) {
    if (entry == 0 || !is_alike(message_at(entry), message(precision_steps_.back())))
      precision_steps_.push_back(steps_[entry]);
  }
}

TerminalCost::TerminalCost(const Transcription& transcription, const LocalModel& local, Step first,
                           Step lookahead)
    : first_(first), last_(first + std::min<Step>(lookahead / 2, kTerminal.local_steps)) {
  tabulate(transcription, &local, std::min(last_ + lookahead, transcription.problem().steps));
}

// Where the data are constant and the message has stopped changing, it jumps to the step where they
// next vary.
void TerminalCost::tabulate(const Transcription& transcription, const LocalModel* local, Step end) {
  const Problem& problem = transcription.problem();
  size_ = problem.states + (problem.rate_cost.empty() ? 0 : problem.controls);
  Chain chain = one_stage(transcription);
  TailWriter writer(transcription, local, first_);
  writer.write_end(chain);
  const auto keep = [&](Step step) {
    if (messages_.size() > kLargestTable) {
      throw std::length_error(
          "steps is too many: the cost past the horizon has not settled within a table of 2 GiB; "
          "give fewer, or None");
    }
    if (step > last_) steps_.clear(), messages_.clear();
    steps_.push_back(step);
    for (int j = 0; j < size_; ++j)
      messages_.insert(messages_.end(), chain.end_precision().col(j).data(),
                       chain.end_precision().col(j).data() + size_);
    messages_.insert(messages_.end(), chain.end_shift().data(), chain.end_shift().data() + size_);
  };
  if (local != nullptr) keep(end);

  const auto [first_varying, last_varying] = problem.varying_data();
  const double accuracy = local != nullptr ? kTerminal.local_accuracy : 1e-12;
  Step written = -1;
  int unsettled = 0;
  for (Step step = end - 1; step >= first_; --step) {
    const Step like = std::max(std::min(step, last_varying), std::min(first_varying, end));
    const bool constant = step > last_varying || step <= first_varying;
    if (!constant || like != written) writer.write(chain, step);
    written = constant ? like : -1;
    if (!step_back(chain, step)) break;
    const bool steady = constant && step % kCheckPeriod == 0 && is_steady(chain, accuracy, true);
    pass_on_message(chain);

    const bool jump =
        constant && (steady || (end == kEndless && ++unsettled >= kTerminal.longest_lookahead));
    if (jump || step <= std::min(last_, kEndless / 2)) keep(step);
    if (jump) {
      step = step > last_varying ? last_varying + 1 : 0;
      unsettled = 0;
    }
  }
}

Eigen::Map<const Matrix> TerminalCost::message_at(std::size_t entry) const {
  return {messages_.data() + entry * size_ * (size_ + 1), size_, size_ + 1};
}

void TerminalCost::write(Chain& chain, Step step) const {
  const auto both = message(step);
  chain.end_precision().setZero();
  chain.end_shift().setZero();
  chain.end_precision().topLeftCorner(size_, size_) = both.leftCols(size_);
  chain.end_shift().head(size_) = both.col(size_);
}

double TerminalCost::cost(Step step, const VectorView& state) const {
  const auto both = message(step);
  const Vector best = solve_semidefinite(both.leftCols(size_), both.col(size_));
  const Vector error = state.head(size_) - best;
  return error.dot(both.leftCols(size_).lazyProduct(best + 0.5 * error) - both.col(size_));
}

}  // namespace pathep
