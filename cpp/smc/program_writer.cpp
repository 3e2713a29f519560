#include "smc/program_writer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/threads.hpp"

namespace pathep::smc {
namespace {

constexpr double kRounding = 1e-13;  // a noise's coefficient below this share of its terms is 0

// A linear limit on its way back from its own stage to the one whose noise decides it.
struct Row {
  Coefficients value;
  Interval bounds;
  double precision = 0, shift = 0;  // of the guide's site
  int program_stage = 0, reach = 0;
  Coefficients at_own_stage;
  int noise = -1;    // the last that moves it
  double slope = 0;  // in that noise
};

class Writer {
 public:
  Writer(const Transcription& transcription, const InitialCondition& initial,
         TightenedLimits& limits, const std::vector<Proposal>& proposals, int own)
      : problem_(transcription.problem()),
        passive_(transcription.passive()),
        limits_(limits),
        proposals_(proposals),
        guide_(proposals.empty() ? nullptr : proposals[own].chain),
        n_(problem_.states),
        m_(problem_.controls),
        has_rates_(transcription.carries_rate()),
        layout_{n_, m_, proposals.size() > 1 ? static_cast<int>(proposals.size()) : 0},
        program_{&problem_,     &passive_,
                 layout_,       initial.step,
                 initial.state, std::vector<ProgramStage>(problem_.steps - initial.step),
                 own,           Vector::Zero(layout_.scores)},
        cheapest_(m_),
        previous_cheapest_(m_),
        form_(layout_.one() + 1) {}

  Program write() && {
    for (int i = static_cast<int>(program_.stages.size()) - 1; i >= 0; --i) {
      if (i % 64 == 63) checkpoint();
      begin_stage(i);
      write_plant();
      write_costs();
      if (guide_ != nullptr) write_twist();
      write_limits();
      for (int j = 0; j < m_; ++j) write_draw(j);
      write_scores();
    }
    return std::move(program_);
  }

 private:
  ProgramStage& program_stage() { return program_.stages[i_]; }
  bool is_last() const { return step_ == problem_.steps - 1; }
  auto spread() const { return passive_.spread().matrix(step_); }

  void begin_stage(int i);
  void add_control(const VectorView& weights, Coefficients& form) const;
  void add_previous_control(const VectorView& weights, Coefficients& form) const;
  void substitute_plant(Coefficients& form) const;
  int last_noise(const Coefficients& form) const;
  void load_mean(Chain& chain, int noise, Coefficients& form) const;

  void write_plant();
  void write_costs();
  void write_twist();
  void write_limits();
  void place(Row row);
  void write_draw(int noise);
  void write_scores();

  const Problem& problem_;
  const PassiveDynamics& passive_;
  TightenedLimits& limits_;
  const std::vector<Proposal>& proposals_;
  Chain* guide_;
  int n_, m_;
  bool has_rates_;
  Layout layout_;
  Program program_;

  int i_ = 0;
  Step step_ = 0;
  Vector cheapest_, previous_cheapest_, drift_;
  Matrix response_;  // of the state to the noise
  Coefficients form_;
  std::vector<Row> pending_;  // from later stages, as functions of this stage's new state
  std::vector<Row> decided_;  // by this stage's noise
};

void Writer::begin_stage(int i) {
  i_ = i;
  step_ = program_.front + i;
  passive_.cheapest(problem_, step_, cheapest_);
  if (has_rates_ && i > 0) passive_.cheapest(problem_, step_ - 1, previous_cheapest_);
  program_stage().draws.resize(m_);
  if (problem_.nonlinear) return;
  const auto input = problem_.linear.input.matrix(step_);
  response_ = input.lazyProduct(spread());
  drift_ = problem_.linear.offset.vector(step_) + input.lazyProduct(cheapest_);
}

// Adds weights·u to a form.
void Writer::add_control(const VectorView& weights, Coefficients& form) const {
  form.segment(layout_.noise(), m_) += weights.transpose().lazyProduct(spread());
  form[layout_.one()] += weights.dot(cheapest_);
}

void Writer::add_previous_control(const VectorView& weights, Coefficients& form) const {
  form[layout_.one()] += weights.dot(i_ == 0 ? limits_.previous() : previous_cheapest_);
  if (i_ == 0) return;
  form.segment(layout_.old_noise(), m_) +=
      weights.transpose().lazyProduct(passive_.spread().matrix(step_ - 1));
}

// Rewrites a form on the new state as one on the old state and the noise.
void Writer::substitute_plant(Coefficients& form) const {
  auto on_state = form.segment(layout_.state(), n_);
  if (on_state.isZero(0)) return;
  form.segment(layout_.old_state(), n_) +=
      on_state.lazyProduct(problem_.linear.transition.matrix(step_));
  form[layout_.one()] += on_state.dot(drift_);
  for (int j = 0; j < m_; ++j) {
    const double moved = on_state.dot(response_.col(j));
    const double terms = on_state.cwiseAbs().dot(response_.col(j).cwiseAbs());
    if (std::abs(moved) > kRounding * terms) form[layout_.noise() + j] += moved;
  }
  on_state.setZero();
}

// The noise that settles a form's value, or −1.
int Writer::last_noise(const Coefficients& form) const {
  int j = m_ - 1;
  while (j >= 0 && form[layout_.noise() + j] == 0) --j;
  return j;
}

// A noise's posterior mean is feedforward − gain·y, where y has the earlier noises added.
void Writer::load_mean(Chain& chain, int noise, Coefficients& form) const {
  form.setZero();
  const Stage stage = chain.stage(i_);
  const int padded = chain.padded();
  const auto column = [&](double* matrix, int k) {
    return Chain::VectorMap(matrix + k * padded, chain.shape().states);
  };
  const auto gain = column(stage.gains, noise);
  for (int k = 0; k < n_; ++k) {
    form[layout_.old_state() + k] = -gain.dot(column(stage.transition, k));
  }
  for (int j = 0; j < noise; ++j) form[layout_.noise() + j] = -gain.dot(column(stage.noise, j));
  form[layout_.one()] = stage.feedforward[noise] - gain.dot(column(stage.offset, 0));
  if (has_rates_) add_previous_control(gain.tail(m_), form);
}

void Writer::write_plant() {
  if (problem_.nonlinear || problem_.has_other_costs()) {
    for (int j = 0; j < m_; ++j) {
      form_.setZero();
      add_control(Vector::Unit(m_, j), form_);
      program_stage().controls.emplace_back(form_);
    }
  }
  if (problem_.nonlinear) return;
  program_stage().states.reserve(n_);
  form_.setZero();
  for (int k = 0; k < n_; ++k) {
    form_.segment(layout_.old_state(), n_) = problem_.linear.transition.matrix(step_).row(k);
    form_.segment(layout_.noise(), m_) = response_.row(k);
    form_[layout_.one()] = drift_[k];
    program_stage().states.emplace_back(form_);
  }
}

// Costs on angles are left to the problem. The control's cost is the prior, but for its least
// value.
void Writer::write_costs() {
  const double scale = 1 / passive_.temperature();
  program_.log_constant -= scale * problem_.control_cost(step_, cheapest_);
  const auto add = [&](const Quadratic& cost, Step step) {
    if (cost.empty() || !problem_.angles.empty()) return;
    const auto target = cost.target.vector(step), linear = cost.linear.vector(step);
    program_stage().log_factor.add(layout_, scale * cost.weight.matrix(step), -scale * linear,
                                   target);
    program_.log_constant -= scale * linear.dot(target);
  };
  add(problem_.state_cost, step_);
  if (is_last()) add(problem_.end_cost, 0);
  program_.weighted_on_the_way |=
      guide_ != nullptr || has_rates_ || !problem_.state_cost.empty() || problem_.has_other_costs();
}

// The pending rows will have been truncated by then, so their sites are divided out.
void Writer::write_twist() {
  if (is_last()) return;
  const int size = has_rates_ ? n_ + m_ : n_;
  const Stage stage = guide_->stage(i_);
  Vector centre = guide_->mean(i_).head(size);
  Matrix weight =
      Chain::MatrixMap(stage.later_precision, size, size, Eigen::OuterStride<>(guide_->padded()));
  Vector pull = Chain::VectorMap(stage.later_shift, size) - weight.lazyProduct(centre);
  for (const Row& row : pending_) {
    const auto direction = row.value.segment(layout_.state(), n_);
    const double value = direction.dot(centre.head(n_)) + row.value[layout_.one()];
    weight.topLeftCorner(n_, n_) -= row.precision * direction.transpose().lazyProduct(direction);
    pull.head(n_) -= (row.shift - row.precision * value) * direction.transpose();
  }
  if (has_rates_) {  // from the control to its noise
    weight.rightCols(m_) = weight.rightCols(m_).lazyProduct(spread()).eval();
    weight.bottomRows(m_) = spread().transpose().lazyProduct(weight.bottomRows(m_)).eval();
    pull.tail(m_) = spread().transpose().lazyProduct(pull.tail(m_)).eval();
    centre.tail(m_) = guide_->noise_mean(i_);
  }
  if (pull.allFinite()) program_stage().twist.add(layout_, weight, pull, centre);
}

void Writer::write_limits() {
  decided_.clear();
  for (Row& row : std::exchange(pending_, {})) place(std::move(row));
  int index = -1;
  for (const LimitRow& row : limits_.rows(i_)) {
    ++index;
    if (row.limit.is_open()) continue;
    form_.setZero();
    form_.segment(layout_.state(), n_) = row.direction.head(n_);
    if (row.on_control) add_control(row.direction.segment(n_, m_) + row.direction.tail(m_), form_);
    if (row.on_rate) add_previous_control(-row.direction.tail(m_), form_);
    if (row.is_actuator() ||
        (guide_ != nullptr && !problem_.nonlinear && row.response.relative_degree <= i_)) {
      program_.truncates_states |= !row.is_actuator();
      const Site site = guide_ != nullptr ? guide_->site(i_, index) : Site{};
      place(
          {form_, row.limit, site.precision, site.shift, i_, row.response.relative_degree, form_});
    } else {
      program_stage().checks.push_back({LinearForm(form_), row.limit});
    }
  }
  if (limits_.contradictory()) program_stage().checks.push_back({LinearForm(), kEmptyInterval});
  program_stage().constraint_bounds = limits_.constraint_bounds(i_);
}

// A row is truncated by the noise that first reaches it, unless later noises move it a little too.
void Writer::place(Row row) {
  substitute_plant(row.value);
  row.noise = last_noise(row.value);
  const bool moved = row.noise >= 0, reached = row.program_stage - i_ >= row.reach;
  if (moved && reached) {
    decided_.push_back(std::move(row));
  } else if (moved || reached) {
    program_.stages[row.program_stage].checks.push_back({LinearForm(row.at_own_stage), row.bounds});
  } else {
    row.value.segment(layout_.state(), n_).swap(row.value.segment(layout_.old_state(), n_));
    pending_.push_back(std::move(row));
  }
}

void Writer::write_draw(int noise) {
  Draw& draw = program_stage().draws[noise];
  double precision = 1;
  Coefficients& pull = form_;  // the precision times the mean
  pull.setZero();
  if (guide_ != nullptr) {
    load_mean(*guide_, noise, pull);
    precision = 1 / guide_->stage(i_).variances[noise];
    pull *= precision;
    draw.from_prior = false;
  }
  for (Row& row : decided_) {  // from here on, a row's value leaves out its last noise
    if (row.noise != noise) continue;
    row.slope = std::exchange(row.value[layout_.noise() + noise], 0);
    precision -= row.precision * square(row.slope);
    pull += row.precision * row.slope * row.value;
    pull[layout_.one()] -= row.shift * row.slope;
    draw.from_prior = false;
  }
  if (draw.from_prior) return;
  precision = std::max(precision, 1.0);
  pull /= precision;
  if (!(pull.allFinite() && precision < kInfinity)) {  // EP has failed; the prior is always valid
    pull.setZero();
    precision = 1;
  }
  draw.mean = LinearForm(pull);
  draw.deviation = 1 / std::sqrt(precision);
  program_.log_constant += std::log(draw.deviation);
  for (Row& row : decided_) {
    if (row.noise != noise) continue;
    const double scale = 1 / (row.slope * draw.deviation);
    const auto [lower, upper] = std::minmax({row.bounds.lower * scale, row.bounds.upper * scale});
    row.value = scale * (row.value + row.slope * pull);
    draw.cuts.push_back({LinearForm(row.value), {lower, upper}});
  }
}

void Writer::write_scores() {
  for (int guide = 0; guide < layout_.scores; ++guide) {
    Chain& chain = *proposals_[guide].chain;
    if (i_ == 0) program_.first_scores[guide] += std::log(proposals_[guide].samples);
    for (int j = 0; j < m_; ++j) {
      const double deviation = std::sqrt(chain.stage(i_).variances[j]);
      load_mean(chain, j, form_);
      form_[layout_.noise() + j] = -1;
      form_ /= deviation;
      program_stage().residuals.emplace_back(form_);
      program_.first_scores[guide] -= std::log(deviation);
    }
  }
}

}  // namespace

Program write_program(const Transcription& transcription, const InitialCondition& initial,
                      TightenedLimits& limits, const std::vector<Proposal>& proposals, int own) {
  return Writer(transcription, initial, limits, proposals, own).write();
}

}  // namespace pathep::smc
