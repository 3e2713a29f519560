#include "arm/gibbs.hpp"

#include "arm/draws.hpp"
#include "arm/swept_check.hpp"
#include "base/threads.hpp"
#include "math/linear_algebra.hpp"

namespace pathep::arm {
namespace {

class Sampler {
 public:
  Sampler(const Scene& scene, const Task& task, const GibbsSettings& settings, Update update)
      : scene_(scene),
        arm_(scene.arm()),
        target_(task.target),
        update_(update),
        margin_(std::min(
            {task.clearance, 0.5 * scene.distance(task.target), 0.9 * scene.distance(task.start)})),
        proposal_root_(square_root(settings.proposal).transpose()),
        transition_root_(inverse_square_root(settings.transition)),
        task_root_(inverse_square_root(settings.task)),
        whitened_root_(proposal_root_.lazyProduct(transition_root_)),
        draws_(task.seed, Draws::kGibbs),
        swept_check_(scene),
        normals_(settings.samples, arm_.links()),
        offsets_(normals_),
        weights_(settings.samples),
        column_(settings.samples) {}

  void update_state(Path& path, std::size_t t) {
    draw();
    weigh_transitions(path, t);
    if (t + 1 == path.size()) weigh_task(path[t]);
    exclude_collisions(path[t]);
    const double largest = weights_.maxCoeff();
    if (!std::isfinite(largest)) return;
    weights_ = (weights_ - largest).max(-700.0).exp() * (weights_ > -kInfinity).cast<double>();
    if (update_ == Update::kFirstAccepted || update_ == Update::kMeanAccepted) reject();

    const Configuration move = offsets_.transpose().lazyProduct(weights_.matrix()) / weights_.sum();
    for (const double share : {1.0, 0.3}) {
      const Configuration pose = arm_.clamped(path[t] + share * move);
      if (update_ == Update::kProvedMean && !joins_its_neighbours(path, t, pose)) continue;
      path[t] = pose;
      return;
    }
  }

 private:
  Configuration sample(const Configuration& centre, int i) const {
    return centre + offsets_.row(i).transpose();
  }

  void draw() {
    for (Eigen::Index i = 0; i < normals_.size(); ++i) normals_(i) = draws_.normal();
    offsets_ = normals_.lazyProduct(proposal_root_);
  }

  // Two neighbours act as one of twice the precision, midway between them.
  void weigh_transitions(const Path& path, std::size_t t) {
    const bool last = t + 1 == path.size();
    const Configuration centre = last ? path[t - 1] : between(path[t - 1], path[t + 1], 0.5);
    const Configuration away = transition_root_.transpose().lazyProduct(path[t] - centre);
    weights_.setZero();
    for (int j = 0; j < arm_.links(); ++j) {
      column_ = normals_.lazyProduct(whitened_root_.col(j));
      weights_ -= (last ? 0.5 : 1.0) * (column_.array() + away[j]).square();
    }
  }

  void weigh_task(const Configuration& centre) {
    for (int i = 0; i < weights_.size(); ++i) {
      const Point miss = arm_.tip(sample(centre, i)) - target_;
      weights_[i] -= 0.5 * (task_root_.transpose() * Eigen::Vector2d(miss.x, miss.y)).squaredNorm();
    }
  }

  // A sample that moves no point by as much as the centre's spare distance needs no test.
  void exclude_collisions(const Configuration& centre) {
    const double spare = scene_.distance(centre) - margin_;
    for (int i = 0; i < weights_.size(); ++i) {
      const Configuration pose = sample(centre, i);
      const bool clear = Motion(arm_, pose - centre).speeds[arm_.links()] < spare ||
                         scene_.distance(pose, margin_) >= margin_;
      if (!clear || !arm_.allows(pose)) weights_[i] = -kInfinity;
    }
  }

  // The envelope is uniform, at the height of the best draw, so it needs no tuning.
  void reject() {
    bool open = true;
    for (double& weight : weights_) {
      weight = open && draws_.uniform() < weight ? 1 : 0;
      if (weight == 1 && update_ == Update::kFirstAccepted) open = false;
    }
  }

  bool joins_its_neighbours(const Path& path, std::size_t t, const Configuration& pose) {
    return swept_check_.advance(path[t - 1], pose, margin_) == 1 &&
           (t + 1 == path.size() || swept_check_.advance(path[t + 1], pose, margin_) == 1) &&
           scene_.distance(pose, margin_) >= scene_.distance(path[t], margin_);
  }

  const Scene& scene_;
  const Arm& arm_;
  Point target_;
  Update update_;
  double margin_;
  Matrix proposal_root_, transition_root_;
  Eigen::Matrix2d task_root_;
  Matrix whitened_root_;
  Draws draws_;
  SweptCheck swept_check_;
  Matrix normals_, offsets_;  // a row for each sample
  Eigen::ArrayXd weights_;    // logs, until they are scaled by the largest
  Vector column_;
};

}  // namespace

void sample_path(const Scene& scene, const Task& task, const GibbsSettings& settings, Update update,
                 bool end_is_fixed, Path& path) {
  Sampler sampler(scene, task, settings, update);
  for (int round = 0; round < settings.rounds; ++round) {
    for (std::size_t t = path.size() - (end_is_fixed ? 2 : 1); t > 0; --t) {
      checkpoint();
      sampler.update_state(path, t);
    }
  }
}

}  // namespace pathep::arm
