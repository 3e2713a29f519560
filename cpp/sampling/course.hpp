// The steps that lie ahead, compiled for one run of the sampler into forms over a sample's record.
//
// The target is the prior's process u = neutral + spread w, weighted by exp(−cost/λ) and killed
// outside the bounds. A course may draw w from anywhere else: the weights make up the difference,
// so a guide changes the variance and never the expectation.
#pragma once

#include <vector>

#include "control/controller.hpp"
#include "model/prior.hpp"
#include "sampling/forms.hpp"

namespace pathep::sampling {

// A limit on a form's value.
struct Check {
  LinearForm value;
  Interval bounds;
};

// How one noise is drawn: mean + deviation ε. The standard normal ε is truncated so that, for each
// cut, ε plus the cut's value is within its bounds.
struct Draw {
  bool from_prior = true;
  LinearForm mean;
  double deviation = 1;
  std::vector<Check> cuts;
};

// One step.
struct Leg {
  std::vector<Draw> draws;
  std::vector<LinearForm> controls;   // only if a function of the model needs them
  std::vector<LinearForm> states;     // none for a nonlinear plant
  std::vector<LinearForm> surprises;  // per guide and noise: the noise in that guide's deviations
  std::vector<Check> checks;
  std::vector<Interval> constraint_bounds;  // for the rows of the model's other constraints
  QuadraticForm log_factor;                 // −cost/λ
  QuadraticForm outlook;  // the log of EP's message from later steps; it steers resampling only
};

struct Course {
  const Model* model;
  const Prior* prior;
  Layout layout;
  Step front;
  Vector start;
  std::vector<Leg> legs;
  int own_guide = 0;
  Vector first_scores;
  double log_constant = 0;  // the part of the log weights that all paths share
  bool truncates_states = false;
  bool weighted_on_the_way = false;  // so that resampling by weight can help
};

}  // namespace pathep::sampling
