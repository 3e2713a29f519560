// EP over only the rows that are near their bounds, for a plant that is constant in time. The other
// rows are screened with one matrix-vector product. It takes over from a chain that has converged,
// with that chain's back-offs, and hands its sites back for whatever else has to be done.
#pragma once

#include <optional>
#include <vector>

#include "qp/site_fitter.hpp"
#include "working_set/site_system.hpp"
#include "working_set/windows.hpp"

namespace pathep {

inline constexpr const Settings::WorkingSet& kWorking = kSettings.working_set;

class WorkingSet {
 public:
  explicit WorkingSet(const Windows& windows);

  // Returns false if the chain has too many sites.
  bool take_over(HorizonQp& qp, Windows& windows);
  // Moves the chain to the last step that was given here, with these sites.
  void hand_back(HorizonQp& qp, Windows& windows) const;

  Step step() const { return step_; }
  // At that step or the next. Returns nothing if the chain must decide.
  std::optional<Work> solve(const InitialCondition& initial, Windows& windows);
  auto first_noise() const { return means_.segment(layout_.first_noise(), layout_.noises); }
  // Σ multiplier × deviation: what the back-offs rest on.
  double stake() const { return stake_; }

  void archive(Archive& archive);

 private:
  // A row's place is its output. The terminal set's come after all those, from `first_terminal_`.
  struct Member {
    int place = 0, stage = 0;
    double variance = 0;   // of the row, when the site was fitted
    double free_mean = 0;  // at the last call
    Row row;
    Site site;
  };
  struct Candidate {
    double depth;
    int place;
  };

  bool is_terminal(int place) const { return place >= first_terminal_; }
  int stage_of(int place) const {
    return is_terminal(place) ? layout_.length - 1 : place / layout_.rows;
  }
  // The row's entry in a vector over the outputs.
  double entry(int place, const double* outputs) const;
  const double* covariances(int place);
  double prior_deviation(int place) const {
    return is_terminal(place) ? terminal_deviations_[place - first_terminal_]
                              : window_->prior->deviations()[place];
  }
  void set_limit(Row& row, int place) const;
  void reset_clearances();
  bool will_slide(const Windows& windows) const;

  void take_terminal_row(int k, const VectorView& direction, Interval bounds);

  void slide();
  void follow_resting_limits();
  bool follow_row(Member& member);
  static bool is_trusted(const Member& member, SiteSystem::Marginal marginal);
  SiteSystem::Marginal predict(int place, double mean);
  bool keeps_factors(Windows& windows);
  void factorise();
  bool are_means_consistent() const;
  void fit(int k, SiteSystem::Marginal marginal);
  bool sweep();
  void find_means();
  bool screen();
  bool admit(int place);
  void dismiss(int k);
  std::optional<Work> conclude();

  const Transcription* transcription_;
  int sliding_capacity_, capacity_, first_terminal_, terminal_rows_ = 0;
  OutputLayout layout_;
  Step step_ = -1, prior_key_ = -1;
  // During a call: its window, and the prior that the system of sites was factorised for.
  const Window* window_ = nullptr;
  Prior* factorised_ = nullptr;
  SiteFitter fitter_{{Effort::kRealTime}};
  int fits_left_ = 0, since_factorising_ = 0;
  double stake_ = 0;

  // By place. A row is looked at when it comes within its back-off and its clearance of its limit.
  // The clearance is its entry × its deviation; a row that no control can move has none.
  Rows rows_;
  Vector back_offs_, entries_, clearances_, means_;
  Vector free_means_, start_;
  // The terminal set's rows on the last state, their bounds, and their covariances.
  Matrix directions_, terminal_covariances_;
  Vector terminal_lower_, terminal_upper_, terminal_deviations_, direction_;
  std::vector<TerminalRow> terminal_sources_;
  std::vector<Step> terminal_keys_;  // the priors that those are of

  std::vector<Member> members_;
  SiteSystem system_;
  std::vector<Candidate> candidates_;
  std::vector<const double*> columns_;
  Vector weights_;
};

}  // namespace pathep
