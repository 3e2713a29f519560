#include "smc/island.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/pacer.hpp"
#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep::smc {
namespace {

constexpr int kCacheLine = 8;  // doubles between columns, so that they fall in different cache sets
constexpr int kMissesExamined = 128;

}  // namespace

Tally Island::run(const Program& program, const NoiseSource& source, int samples, bool paths) {
  program_ = &program;
  source_ = source;
  samples_ = samples;
  paths_ = paths;
  populate();
  Tally tally;
  const int stages = static_cast<int>(program.stages.size());
  for (int i = 0; i < stages; ++i) {
    const ProgramStage& program_stage = program.stages[i];
    checkpoint();
    begin_stage(i);
    move(program_stage, program.front + i);
    if (i == 0)
      families_.found(records(1).middleCols(program.layout.old_noise(), program.layout.noises));
    if (!replace_dead()) {
      tally.extinction = nearest_miss(program.front + i);
      return tally;
    }
    if (program.weighted_on_the_way && i + 1 < stages && --until_weighing_ == 0)
      resample_if_uneven(program_stage);
  }
  const WeightSums sums = final_weights();
  if (!std::isfinite(sums.largest)) {
    tally.extinction = {program.front + stages - 1, kEndCost, 0, kInfinity};
    return tally;
  }
  tally.log_evidence = log_evidence_ + sums.largest + std::log(sums.total / samples);
  families_.tally(weights_.data(), program.passive->spread().matrix(program.front), tally);
  if (paths) tally_paths(tally);
  return tally;
}

void Island::populate() {
  const Layout& layout = program_->layout;
  const int rows = padded(samples_);
  const Eigen::Index columns = layout.size() * (paths_ ? program_->stages.size() + 1 : 2);
  if (records_.rows() != rows + kCacheLine || records_.cols() < columns) {
    records_.resize(0, 0);  // Eigen 3.4 keeps a freed pointer if a resize runs out of memory
    records_.resize(rows + kCacheLine, columns);  // untouched, as it may be large
    records_.bottomRows(kBlock + kCacheLine).setZero();
  }
  records_.leftCols(layout.states).rowwise() = program_->start.transpose();
  records_.middleCols(layout.old_noise(), layout.noises).setZero();
  records_.middleCols(layout.old_score(), layout.scores).rowwise() =
      program_->first_scores.transpose();
  controls_.resize(program_->stages[0].controls.empty() ? 0 : rows, layout.noises);
  columns_.resize(2 * layout.size());
  log_weights_.setZero(rows);
  twist_.resize(rows);
  weights_.resize(rows);
  alive_.resize(rows / kBlock);
  resampler_.resize(samples_);
  lineage_.clear();
  copies_before_.clear();
  log_evidence_ = program_->log_constant;
  until_weighing_ = weighing_period_ = 1;
  evenness_ = 1;
}

Island::Records Island::records(int stages_done) {
  const int size = program_->layout.size();
  return records_.block(0, Eigen::Index{paths_ ? stages_done : stages_done % 2} * size, samples_,
                        size);
}

void Island::begin_stage(int i) {
  source_.lookahead = i;
  const int size = program_->layout.size();
  for (int column = 0; column < size; ++column) {
    columns_[column] = records(i).col(column).data();
    columns_[size + column] = records(i + 1).col(column).data();
  }
  if (paths_) copies_before_.push_back(lineage_.size());
}

// Returns the samples for which a noise could be drawn.
BlockMask Island::draw(const ProgramStage& program_stage, int at) {
  alignas(64) double mean[kBlock], lower[kBlock], upper[kBlock];
  const int block = at / kBlock;
  BlockMask alive = ~BlockMask{0};
  for (int j = 0; j < program_->layout.noises; ++j) {
    const Draw& draw = program_stage.draws[j];
    double* noise = columns_[program_->layout.noise() + j] + at;
    if (draw.from_prior) {
      draw_normals(source_.on(j), block, noise);
      continue;
    }
    draw.mean.write(columns_.data(), at, mean);
    if (draw.cuts.empty()) {
      draw_shifted(source_.on(j), block, mean, draw.deviation, noise, &log_weights_[at]);
      continue;
    }
    const Check& first = draw.cuts[0];
    first.value.for_block(columns_.data(), at, [&, bounds = first.bounds](int i, Doubles rest) {
      simd::store(lower + i, bounds.lower - rest);
      simd::store(upper + i, bounds.upper - rest);
    });
    for (auto cut = draw.cuts.begin() + 1; cut != draw.cuts.end(); ++cut) {
      cut->value.for_block(columns_.data(), at, [&, bounds = cut->bounds](int i, Doubles rest) {
        simd::store(lower + i, simd::max(simd::load<Doubles>(lower + i), bounds.lower - rest));
        simd::store(upper + i, simd::min(simd::load<Doubles>(upper + i), bounds.upper - rest));
      });
    }
    alive &= ~draw_truncated(source_.on(j), block, mean, draw.deviation, lower, upper, noise,
                             &log_weights_[at]);
  }
  return alive;
}

void Island::finish_block(const ProgramStage& program_stage, int at) {
  const Columns columns = columns_.data();
  Columns target = columns + program_->layout.state();
  for (const LinearForm& state : program_stage.states) state.write(columns, at, *target++ + at);
  const Layout& layout = program_->layout;
  for (int guide = 0; guide < layout.scores; ++guide) {
    double* score = columns[layout.score() + guide] + at;
    std::copy_n(columns[layout.old_score() + guide] + at, kBlock, score);
    for (int j = 0; j < layout.noises; ++j) {
      program_stage.residuals[guide * layout.noises + j].subtract_half_square(columns, at, score);
    }
  }
  for (const Check& check : program_stage.checks) {
    alive_[at / kBlock] &= check.value.within(columns, at, check.bounds);
  }
  program_stage.log_factor.add_to(columns, at, &log_weights_[at]);
}

void Island::move(const ProgramStage& program_stage, Step step) {
  const Problem& problem = *program_->problem;
  const double size = program_->layout.size();
  const double block_work = kBlock * size * (size + program_stage.checks.size());
  Pacer pacer;
  for (int at = 0; at < samples_; at += kBlock) {
    pacer.spend(block_work);
    alive_[at / kBlock] = draw(program_stage, at);
    int j = 0;
    for (const LinearForm& control : program_stage.controls) {
      control.write(columns_.data(), at, &controls_(at, j++));
    }
    if (!problem.nonlinear) finish_block(program_stage, at);
  }
  if (program_stage.controls.empty()) return;

  const int i = static_cast<int>(step - program_->front);
  auto to = records(i + 1).leftCols(problem.states);
  const Moves moves{{step}, records(i).leftCols(problem.states), controls_.topRows(samples_), to};
  if (problem.nonlinear) {
    problem.advance_points(step, moves.from, moves.controls, to);
    for (int at = 0; at < samples_; at += kBlock) {
      pacer.spend(block_work);
      finish_block(program_stage, at);
    }
  }
  calls_.check_constraints(problem, moves, program_stage.constraint_bounds, alive_.data());
  calls_.charge_step(*program_, moves, log_weights_.head(samples_));
}

bool Island::replace_dead() {
  const int survivors =
      resampler_.replace_dead(alive_.data(), source_.on(NoiseSource::kReplacement));
  if (survivors == 0) return false;
  if (survivors == samples_) return true;
  log_evidence_ += std::log(static_cast<double>(survivors) / samples_);
  families_.follow_replacement(resampler_);
  make_copies();
  return true;
}

void Island::make_copies() {
  const auto copy = [this](double* values) {
    for (const Copy& pair : resampler_) values[pair.child] = values[pair.parent];
  };
  const Layout& layout = program_->layout;
  for (int column = layout.state(); column < layout.one(); ++column) {
    const bool is_noise = column >= layout.noise() && column < layout.score();
    if (!is_noise || paths_ || program_->weighted_on_the_way) copy(columns_[column]);
  }
  // Until the last stage, the log weights of a program that is not weighted on the way are all
  // equal.
  if (program_->weighted_on_the_way || source_.lookahead + 1 == program_->stages.size()) {
    copy(log_weights_.data());
  }
  if (paths_) lineage_.insert(lineage_.end(), resampler_.begin(), resampler_.end());
}

void Island::resample_if_uneven(const ProgramStage& program_stage) {
  const auto add_twist = [&](Vector& total) {
    for (int at = 0; at < samples_; at += kBlock)
      program_stage.twist.add_to(columns_.data(), at, &total[at]);
  };
  twist_ = log_weights_;
  add_twist(twist_);
  const WeightSums sums = exponentiate(twist_.data(), samples_, weights_.data());
  const double evenness = square(sums.total) / (sums.squares * samples_);
  weighing_period_ = evenness_ - evenness < kSettings.sampler.slow_loss
                         ? std::min(2 * weighing_period_, kSettings.sampler.longest_weighing_period)
                         : std::max(weighing_period_ / 2, 1);
  until_weighing_ = weighing_period_;
  evenness_ = evenness;
  if (!(evenness < kSettings.sampler.least_evenness)) return;

  log_evidence_ += sums.largest + std::log(sums.total / samples_);
  alignas(64) std::uint32_t bits[kBlock];
  draw_bits(source_.on(NoiseSource::kResampling), 0, bits);
  resampler_.resample(weights_.data(), bits[0] * 0x1p-32);
  families_.follow_resampling(resampler_);
  make_copies();
  log_weights_.setZero();  // so that with the twist they are equal
  add_twist(log_weights_);
  log_weights_ = -log_weights_;
  evenness_ = 1;
}

WeightSums Island::final_weights() {
  const Layout& layout = program_->layout;
  const Records last = records(static_cast<int>(program_->stages.size()));
  auto log_weights = log_weights_.head(samples_);
  calls_.charge_end(*program_, last.leftCols(layout.states), log_weights);
  if (layout.scores > 0) {  // this guide's share of each path
    const auto scores = last.rightCols(layout.scores).array();
    const Eigen::ArrayXd top = scores.rowwise().maxCoeff();
    Eigen::ArrayXd total = Eigen::ArrayXd::Zero(samples_);
    for (int guide = 0; guide < layout.scores; ++guide) total += (scores.col(guide) - top).exp();
    log_weights.array() += scores.col(program_->own_guide) - top - total.log();
  }
  return exponentiate(log_weights_.data(), samples_, weights_.data());
}

// The least violation of a true limit among the samples that have just died.
Diagnosis Island::nearest_miss(Step step) {
  const Problem& problem = *program_->problem;
  const int i = static_cast<int>(step - program_->front), n = problem.states;
  Diagnosis nearest{step, kNoConstraint, 0, 0};
  Vector cheapest(problem.controls);
  program_->passive->cheapest(problem, step, cheapest);
  for (int sample = 0; sample < std::min(samples_, kMissesExamined); ++sample) {
    const Vector from = records(i).row(sample), to = records(i + 1).row(sample);
    const Vector control = cheapest + program_->passive->spread().matrix(step).lazyProduct(
                                          to.segment(n, problem.controls));
    const Diagnosis miss = problem.violation(step, from.head(n), control, to.head(n));
    if (miss.step >= 0 && (nearest.violation == 0 || miss.violation < nearest.violation)) {
      nearest = miss;
    }
  }
  return nearest;
}

// Hands the final weights back from each copy to its parent, a stage at a time.
void Island::tally_paths(Tally& tally) {
  const int n = program_->layout.states, m = program_->layout.noises;
  const int stages = static_cast<int>(program_->stages.size());
  tally.means.resize(stages, n + m);
  tally.covariances.resize(stages, n * n);
  auto weights = log_weights_.head(samples_), weighted = twist_.head(samples_);
  weights = Eigen::Map<Eigen::VectorXf>(weights_.data(), samples_).cast<double>();
  weights /= weights.sum();
  std::size_t copies = lineage_.size();
  Pacer pacer;
  for (int i = stages - 1; i >= 0; --i) {
    Records record = records(i + 1);
    for (int k = 0; k < n + m; ++k) tally.means(i, k) = weights.dot(record.col(k));
    for (int k = 0; k < n; ++k) {
      pacer.spend((k + 3.0) * samples_);
      record.col(k).array() -= tally.means(i, k);
      weighted = weights.cwiseProduct(record.col(k));
      for (int l = 0; l <= k; ++l) {
        tally.covariances(i, k * n + l) = tally.covariances(i, l * n + k) =
            weighted.dot(record.col(l));
      }
    }
    while (copies > copies_before_[i]) {
      const Copy& pair = lineage_[--copies];
      weights[pair.parent] += std::exchange(weights[pair.child], 0);
    }
  }
}

}  // namespace pathep::smc
