#include "arm/refine.hpp"

#include "arm/contacts.hpp"
#include "arm/swept_check.hpp"
#include "base/settings.hpp"
#include "base/threads.hpp"
#include "qp/sweep.hpp"

namespace pathep::arm {
namespace {

class Refiner {
 public:
  Refiner(const Scene& scene, const Task& task, Path path)
      : arm_(scene.arm()),
        task_(task),
        links_(arm_.links()),
        path_(std::move(path)),
        segments_(static_cast<int>(path_.size()) - 1),
        spacing_(length_of(path_) / segments_),
        variance_(square(kSettings.refinement.noise * spacing_)),
        rows_(std::min(kSettings.refinement.most_contacts, 2 * scene.pairs()) + links_),
        chain_({2 * links_, links_, rows_, segments_, links_, true, true, false}),
        limits_(std::size_t(rows_) * segments_),
        names_(limits_.size()),
        contacts_(scene, task),
        swept_check_(scene),
        start_(Vector::Zero(2 * links_)),
        row_(2 * links_),
        trial_(path_) {
    for (int i = 0; i < segments_; ++i) chain_.push_back(), chain_.set_row_count(i, 0);
    Matrix transition = Matrix::Zero(2 * links_, 2 * links_), noise = transition.leftCols(links_);
    transition.diagonal().head(links_).setOnes();
    noise.topRows(links_).diagonal().setConstant(std::sqrt(variance_));
    noise.bottomRows(links_).diagonal().setConstant(std::sqrt(variance_));
    chain_.set_dynamics(0, transition, noise);
  }

  Refined run() {
    Refined best;
    for (int iteration = 0, stalls = 0; iteration < kSettings.refinement.most_iterations;
         ++iteration) {
      checkpoint();
      const double shortfall = contacts_.find(path_, kSettings.refinement.range);
      const double cost =
          length_of(path_) * (1 + std::max(shortfall - kSettings.refinement.forgiven, 0.0));
      stalls = cost < (1 - kSettings.refinement.progress) * best.cost ? 0 : stalls + 1;
      const bool settled = at_mean_ && shortfall < kSettings.refinement.forgiven &&
                           cost < (1 + kSettings.refinement.progress) * best.cost;
      if (cost < best.cost) best = {path_, cost};
      if (stalls >= (settled ? 1 : 3)) break;
      if (stalls > 0) trust_ *= 0.5;
      fit_sites();
      move_toward_mean(kSettings.refinement.kept * (1 - shortfall) * task_.clearance);
    }
    return best;
  }

 private:
  struct Factor {
    int name;
    double precision, push;  // push = shift − precision × the bound
  };

  // The chain's angles are measured from the start.
  Configuration in_chain(const Configuration& pose) const { return pose - task_.start; }

  // The next linearisation moves the sites again, so converging here would be wasted.
  void fit_sites() {
    for (int i = 0; i < segments_; ++i) write_sites(i);
    write_target();
    for (int sweeps = 0; sweeps < 2; ++sweeps) {
      const double residual =
          sweep(chain_, limits_, start_, segments_, {Effort::kRealTime}).residual;
      limit_forces();
      if (residual < 1) break;
    }
  }

  // A site keeps its factor from the last linearisation, moved with its bound.
  void write_sites(int i) {
    int* names = &names_[std::size_t(i) * rows_];
    std::array<Factor, kSettings.refinement.most_contacts + kMostLinks> factors;
    const auto known = factors.begin() + chain_.row_count(i);
    for (int row = 0; row < chain_.row_count(i); ++row) {
      const Site& site = chain_.site(i, row);
      factors[row] = {names[row], site.precision,
                      site.shift - site.precision * anchor(site, names[row])};
    }
    int count = 0;
    const auto add = [&](int name, Interval bounds) {
      chain_.set_row(i, count, row_);
      Site& site = chain_.site(i, count);
      limits_[chain_.index(site)] = {bounds, bounds, variance_ * kSettings.refinement.softening};
      site.clear();
      const auto old =
          std::find_if(factors.begin(), known, [&](const Factor& f) { return f.name == name; });
      if (old != known) {
        site.precision = old->precision;
        site.shift = old->push + old->precision * anchor(site, name);
      }
      names[count++] = name;
    };

    std::vector<Contact>& contacts = contacts_.on_segment(i);
    if (contacts.size() > kSettings.refinement.most_contacts) {
      std::nth_element(contacts.begin(), contacts.begin() + kSettings.refinement.most_contacts,
                       contacts.end(),
                       [](const Contact& a, const Contact& b) { return a.slack < b.slack; });
      contacts.resize(kSettings.refinement.most_contacts);
    }
    for (const Contact& contact : contacts) {
      row_ << contact.normal, (contact.share - 1) * contact.normal;
      const double now =
          contact.normal.dot(in_chain(between(path_[i], path_[i + 1], contact.share)));
      add(contact.name, {now - std::max(contact.slack, -trust_), kInfinity});
    }
    for (int j = 0; j < links_; ++j) {
      if (Interval{arm_.lower[j], arm_.upper[j]}.excess(path_[i + 1][j]) < -trust_) continue;
      row_.setUnit(j);
      add(-1 - j, {arm_.lower[j] - task_.start[j], arm_.upper[j] - task_.start[j]});
    }
    chain_.set_row_count(i, count);
  }

  Interval bounds_of(const Site& site) const { return limits_[chain_.index(site)].bounds; }
  double anchor(const Site& site, int name) const { return name < 0 ? 0 : bounds_of(site).lower; }

  // A stiff Gaussian holds the linearised tip on the target. A soft one damps the goal's slide
  // along the curved set of such poses, which would otherwise overshoot; two links cannot slide.
  void write_target() {
    Kinematics kinematics;
    arm_.place(path_.back(), kinematics);
    const Point tip = kinematics.joints[links_];
    auto weight = chain_.end_precision().topLeftCorner(links_, links_);
    weight.setZero();
    weight.diagonal().setConstant(
        (links_ == 2 ? kSettings.refinement.stiff_target : 0.3 * spacing_) / variance_);
    for (const Point axis : {Point{1, 0}, Point{0, 1}}) {
      const Configuration row = arm_.gradient(kinematics, links_ - 1, tip, axis) / arm_.reach();
      weight += (kSettings.refinement.stiff_target / variance_) * row.lazyProduct(row.transpose());
    }
    chain_.end_shift().head(links_) = weight.lazyProduct(in_chain(path_.back()));
  }

  // Where a gap is too narrow for the clearance, opposing sites would push ever harder. With their
  // forces limited they settle on its middle.
  void limit_forces() {
    const double strongest = kSettings.refinement.strongest * spacing_ / variance_;
    chain_.for_each_site([&](int, Site& site) {
      if (bounds_of(site).upper < kInfinity) return;
      site.shift = std::min(site.shift, site.precision * bounds_of(site).lower + strongest);
    });
  }

  // Shortens the move until the new path is proved to keep `margin`.
  void move_toward_mean(double margin) {
    const auto mean = [&](int i) -> Configuration {
      return task_.start + chain_.mean(i).head(links_);
    };
    double farthest = 0;
    for (int i = 0; i < segments_; ++i)
      farthest = std::max(farthest, (mean(i) - path_[i + 1]).norm());
    double share = std::min(1.0, trust_ / farthest);
    at_mean_ = false;
    for (int tries = 0; tries < 4; ++tries, share *= 0.4) {
      for (int i = 0; i < segments_; ++i) {
        trial_[i + 1] = arm_.clamped(between(path_[i + 1], mean(i), share));
      }
      const double miss = arm_.reach_for(task_.target, trial_.back());
      if (miss > task_.tolerance || !trial_keeps(margin)) continue;
      path_.swap(trial_);
      at_mean_ = share == 1;
      trust_ =
          tries == 0 ? std::min(1.5 * trust_, kSettings.refinement.most_trust) : share * farthest;
      return;
    }
  }

  bool trial_keeps(double margin) {
    for (int i = 0; i + 1 < segments_; ++i) {
      if (swept_check_.advance(trial_[i], trial_[i + 1], margin) < 1) return false;
    }
    return swept_check_.connects(trial_[segments_ - 1], trial_.back(), margin);
  }

  const Arm& arm_;
  const Task& task_;
  int links_;
  Path path_;
  int segments_;
  double spacing_, variance_;
  int rows_;
  Chain chain_;
  Rows limits_;
  std::vector<int> names_;  // of each stage's sites: a contact's, or −1 − j for joint j
  Contacts contacts_;
  SweptCheck swept_check_;
  Vector start_, row_;
  Path trial_;
  double trust_ = kSettings.refinement.first_trust;  // the farthest that a waypoint may move
  bool at_mean_ = false;                             // the last move went all the way
};

}  // namespace

Refined refine(const Scene& scene, const Task& task, const Path& way) {
  const double length = length_of(way);
  return Refiner(
             scene, task,
             subdivided(way, std::clamp(kSettings.refinement.spacing, length / 100, length / 6)))
      .run();
}

}  // namespace pathep::arm
