#include "working_set/windows.hpp"

#include <algorithm>
#include <utility>

#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr const Settings::WorkingSet& kTables = kSettings.working_set;

bool has_constant_matrices(const Transcription& transcription) {
  const Problem& problem = transcription.problem();
  return transcription.is_linear() && transcription.shape().shared_dynamics &&
         transcription.shape().shared_rows && !problem.noise_varies() &&
         !problem.state_cost.weight.varies() && !problem.rate_cost.varies();
}

}  // namespace

Windows::Windows(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)) {
  // A window of one step shares no site with the next.
  if (!has_constant_matrices(*transcription_) || transcription_->shape().capacity < 2) return;
  const Problem& problem = transcription_->problem();
  const int horizon = transcription_->shape().capacity;
  data_ = problem.varying_data();
  before_data_ = data_.first - horizon;
  if (layout(horizon).size() > kTables.most_outputs) return;
  const double outputs = layout(horizon).padded();
  const double doubles = square(outputs) + outputs * horizon * problem.controls;
  // The shrinking windows take a third as much each.
  const double priors = std::max(transcription_->terminal_cost().precisions(), 1.0) +
                        (problem.steps == kEndless ? 0 : horizon / 3.0);
  serves_steady_ = horizon < problem.steps;
  serves_all_ = priors * doubles <= kTables.most_doubles;
}

OutputLayout Windows::layout(int length) const {
  const ChainShape& shape = transcription_->shape();
  return {transcription_->stage_rows(), length,
          transcription_->has_terminal_set() ? shape.states : 0, shape.noises};
}

Step Windows::prior_key(Step step) const {
  const int horizon = transcription_->shape().capacity;
  const Step steps = transcription_->problem().steps;
  if (step + horizon >= steps) return step;
  if (transcription_->terminal_cost().empty()) return 0;
  return transcription_->terminal_cost().last_with_precision_of(step + horizon) - horizon;
}

// Whether its prior serves for a horizon's steps to come.
bool Windows::is_steady(Step step) const {
  const int horizon = transcription_->shape().capacity;
  return step + 2 * horizon < transcription_->problem().steps &&
         prior_key(step) == prior_key(step + horizon);
}

const Window& Windows::find(Step step) {
  const Problem& problem = transcription_->problem();
  const int horizon = transcription_->shape().capacity;
  const TerminalCost& tail = transcription_->terminal_cost();
  if (table_.empty()) {
    const double most = kTables.most_doubles / (3.0 * layout(horizon).padded());
    Step size = 1;
    while (size < std::min(problem.steps, kTables.most_windows) && size < most / 2) size *= 2;
    table_.resize(size), mask_ = size - 1;
  }
  // In a long run that nothing varies in, one window serves for all.
  const Step last_alike = step <= data_.last || step + horizon >= problem.steps ? step
                          : tail.empty() ? problem.steps - horizon - 1
                                         : tail.last_with_message_of(step + horizon) - horizon;
  const bool is_shared = last_alike - step > mask_;
  Window& window = is_shared ? steady_ : table_[step & mask_];
  const Step key = is_shared ? last_alike : step;
  if (window.key != key) {
    window.key = -1;
    fill(window, step);
    window.key = key;
  }
  return window;
}

HorizonQp& Windows::load(Step step) {
  HorizonQp& qp = loader_ ? *loader_ : loader_.emplace(transcription_);
  qp.load_window(step);
  qp.chain().backward();
  return qp;
}

const std::shared_ptr<Prior>& Windows::prior(Step key) {
  auto known = std::lower_bound(priors_.begin(), priors_.end(), key,
                                [](const auto& entry, Step own) { return entry.first < own; });
  if (known != priors_.end() && known->first == key) return known->second;
  const Problem& problem = transcription_->problem();
  const int starts = problem.states + (transcription_->carries_rate() ? problem.controls : 0);
  auto made =
      std::make_shared<Prior>(load(key).chain(), layout(transcription_->window(key)), starts);
  if (!serves_all_) priors_.clear(), known = priors_.end();
  return priors_.emplace(known, key, std::move(made))->second;
}

void Windows::fill(Window& window, Step step) {
  window.prior_key = prior_key(step);
  window.prior = prior(window.prior_key);
  const OutputLayout& own = window.prior->layout();

  HorizonQp& qp = load(step);
  Chain& chain = qp.chain();
  window.constant.setZero(std::max(own.padded(), chain.shape().states));
  chain.propagate_means(window.constant.head(chain.shape().states));
  window.lower.setConstant(own.padded(), -kInfinity);
  window.upper.setConstant(own.padded(), kInfinity);
  for (int i = 0, output = 0; i < own.length; ++i) {
    for (int row = 0; row < own.rows; ++row, ++output) {
      window.constant[output] = chain.site(i, row).mean;
      window.lower[output] = qp.row(i, row).limit.lower;
      window.upper[output] = qp.row(i, row).limit.upper;
    }
  }
  window.constant.segment(own.end_state(), own.end_states) =
      chain.mean(own.length - 1).head(own.end_states);
  window.constant.segment(own.first_noise(), own.noises) = chain.noise_mean(0);
  const Transcription& all = *transcription_;
  const Step end = step + own.length;
  window.resting_limits.resize(all.has_terminal_set() ? own.rows : 0);
  for (int row = 0; all.has_terminal_set() && row < own.rows; ++row)
    window.resting_limits[row] = all.resting_limit(row, qp.row(own.length - 1, row), end);
  window.needs_chain =
      qp.first_contradiction() >= 0 ||
      (all.has_terminal_set() && all.limits_move_after(end - 1) && !all.limits_move_after(end));
}

void Windows::prepare(Step first, Step end, bool with_covariances) {
  for (Step step = first; step < end && serves(step); ++step) {
    checkpoint();
    const Window& window = at(step);
    if (with_covariances) window.prior->find_all_covariances();
    if (&window == &steady_ || step - first == mask_) break;
  }
}

}  // namespace pathep
