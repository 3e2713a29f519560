#include "sqp/merit.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {

void Merit::begin(LinearisedQp& qp, const Path& nominal, const Path& solution) {
  const Transcription& transcription = qp.transcription();
  const Problem& problem = transcription.problem();
  Chain& chain = qp.chain();
  const int n = problem.states, m = problem.controls, length = chain.length(),
            size = chain.shape().states;
  step_.resize(length, n + 2 * m);
  step_.leftCols(n) = solution.moves().to - nominal.moves().to;
  step_.middleCols(n, m) = solution.controls() - nominal.controls();
  step_.rightCols(m) = step_.middleCols(n, m);
  step_.bottomRightCorner(length - 1, m) -= step_.block(0, n, length - 1, m);

  const auto quadratic = [&](const double* matrix, const auto& vector, int stride) {
    double total = 0;
    for (Eigen::Index j = 0; j < vector.size(); ++j) {
      if (vector[j] != 0)
        total +=
            vector[j] * Eigen::Map<const Vector>(matrix + j * stride, vector.size()).dot(vector);
    }
    return total;
  };
  curvature_ = quadratic(chain.end_terms() + chain.padded(), step_.row(length - 1).head(size),
                         chain.padded());
  row_steps_.setZero(length, chain.shape().rows);
  row_weights_.setZero(chain.shape().rows);
  for (int i = 0; i < length; ++i) {
    curvature_ += quadratic(chain.stage(i).precision, step_.row(i).head(size), chain.padded()) +
                  quadratic(transcription.passive().weight().matrix(qp.front() + i).data(),
                            step_.row(i).segment(n, m), m) /
                      transcription.passive().temperature();
    for (int index = 0; index < chain.row_count(i); ++index) {
      row_steps_(i, index) = chain.row(i, index).dot(step_.row(i).head(size));
      row_weights_[index] =
          std::max(row_weights_[index], std::abs(chain.site(i, index).multiplier()));
    }
  }
  added_curvature_ =
      qp.added_curvature().size() == 0
          ? 0
          : (qp.added_curvature().array() * step_.leftCols(size).array().square()).sum();

  noise_ = 0;
  if (problem.nonlinear) {
    costates_.resize(length, n);
    for (int i = 0; i < length; ++i) costates_.row(i) = qp.costate(i).head(n);
    defect_weights_ = costates_.cwiseAbs().colwise().maxCoeff();
    noise_ = 4 * kEpsilon * nominal.states().cwiseAbs().colwise().sum().dot(defect_weights_);
  }
  if (problem.state_function) {
    noise_ += 4 * problem.state_function->rounding() *
              qp.expansions().running_cost.values.cwiseAbs().sum() * problem.state_function_scale /
              transcription.passive().temperature();
  }
  infeasibility_ = infeasibility(qp, 0, nullptr);
}

// A row may be wherever the solution has it, so that the QP's own step ends with none.
double Merit::infeasibility(LinearisedQp& qp, double length, const ModelErrors* errors) const {
  Chain& chain = qp.chain();
  double total = 0;
  if (qp.transcription().problem().nonlinear) {
    const Matrix& defects = errors != nullptr ? errors->defects : qp.expansions().defects;
    total = defects.cwiseAbs().colwise().sum().dot(defect_weights_);
  }
  for (int i = 0; i < chain.length(); ++i) {
    for (int index = 0; index < chain.row_count(i); ++index) {
      const double mean = chain.site(i, index).mean;
      const double value = mean - (1 - length) * row_steps_(i, index) +
                           (errors != nullptr ? errors->rows(i, index) : 0);
      total += row_weights_[index] * hull(qp.row(i, index).bounds, {mean, mean}).violation(value);
    }
  }
  return total;
}

double Merit::change(LinearisedQp& qp, double length, const ModelErrors& errors) const {
  Chain& chain = qp.chain();
  double lagrangian =
      -length * (1 - length / 2) * curvature_ - square(length) / 2 * added_curvature_ + errors.cost;
  if (qp.transcription().problem().nonlinear)
    lagrangian +=
        costates_.cwiseProduct(errors.defects - (1 - length) * qp.expansions().defects).sum();
  for (int i = 0; i < chain.length(); ++i) {
    for (int index = 0; index < chain.row_count(i); ++index)
      lagrangian -= chain.site(i, index).multiplier() * errors.rows(i, index);
  }
  return lagrangian + kSettings.sqp.penalty * (infeasibility(qp, length, &errors) - infeasibility_);
}

bool keeps_limits(LinearisedQp& qp, const ModelErrors& errors, int stages) {
  Chain& chain = qp.chain();
  const int n = qp.transcription().problem().states;
  Vector drift = Vector::Zero(n);
  for (int i = 0; i < std::min(stages, chain.length()); ++i) {
    if (errors.defects.size() > 0) {
      drift = (qp.plant().by_state(qp.front() + i).lazyProduct(drift) +
               errors.defects.row(i).transpose())
                  .eval();
    }
    for (int index = 0; index < chain.row_count(i); ++index) {
      const double error = errors.rows(i, index) + chain.row(i, index).head(n).dot(drift);
      if (breaks_limit(chain, qp.rows(), i, index, error) &&
          !breaks_limit(chain, qp.rows(), i, index))
        return false;
    }
  }
  return true;
}

}  // namespace pathep
