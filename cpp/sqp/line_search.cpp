#include "sqp/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr double kResolution = 0.01;  // of the largest control on the path
constexpr double kDiscount = 0.8;
constexpr double kSmallestStep = 0.02;
constexpr double kTrustedDefect = 2;  // the summed new defects, over the largest move of a state

}  // namespace

LineSearch::Size LineSearch::measure(const Transcription& transcription, const Path& nominal,
                                     const Path& solution) {
  step_ = solution.controls() - nominal.controls();
  const auto spread = transcription.passive().spread().matrix(nominal.front());
  for (Eigen::Index j = 0; j < step_.cols(); ++j) {
    step_.col(j) /= std::max(spread.row(j).norm(),
                             kResolution * solution.controls().col(j).cwiseAbs().maxCoeff());
  }
  Size size{0, 0};
  double discount = 1;
  for (Eigen::Index i = 0; i < step_.rows(); ++i, discount *= kDiscount) {
    const double change = step_.row(i).cwiseAbs().maxCoeff();
    size = {std::max(size.whole, change), std::max(size.near, discount * change)};
  }
  if (!step_.allFinite()) size = {kInfinity, kInfinity};
  return size;
}

void LineSearch::advance(const Problem& problem, Path& nominal, const Path& solution) {
  if (last_.size() == step_.size()) {
    const double aitken =
        share_ * last_.cwiseProduct(last_ - step_).sum() / (last_ - step_).squaredNorm();
    share_ = std::min({std::max(aitken > 0 ? aitken : 1.0, kSmallestStep), 1.0, 2 * share_});
  }
  if (problem.nonlinear) share_ = trusted_share(problem, nominal, solution, share_);
  last_ = step_;
  nominal.move_toward(solution, share_);
}

// Under the linearisation, a share s of the step leaves (1 − s) of each defect f(x, u) − next x.
double LineSearch::trusted_share(const Problem& problem, const Path& nominal, const Path& solution,
                                 double share) {
  const int length = nominal.length();
  const auto find_defects = [&](double at, Matrix& out) {
    states_ = nominal.states() + at * (solution.states() - nominal.states());
    controls_ = nominal.controls() + at * (solution.controls() - nominal.controls());
    out.resize(length, problem.states);
    problem.nonlinear->evaluate({nominal.front(), length}, states_.topRows(length), controls_, out);
    out -= states_.bottomRows(length);
    for (const int angle : problem.nonlinear->angles())
      out.col(angle) = out.col(angle).unaryExpr(&wrapped);
  };
  find_defects(0, defects_);
  const double move = (solution.states() - nominal.states()).rowwise().norm().maxCoeff();
  while (share > 1e-6) {
    double error;
    try {
      find_defects(share, next_);
      error = (next_ - (1 - share) * defects_).rowwise().norm().sum();
    } catch (const OutsideDomain&) {
      error = kInfinity;
    }
    const double allowed = kTrustedDefect * share * move + 1e-9 * states_.norm();
    if (error <= allowed) break;
    share *= std::clamp(0.8 * allowed / error, 0.2, 0.7);  // the error is of second order
  }
  return share;
}

}  // namespace pathep
