// The steps that lie ahead, compiled for one run of the sampler into forms over a sample's record.
//
// The target is the passive process u = cheapest + spread w, weighted by exp(−cost/λ) and killed
// outside the bounds. A program may draw w from anywhere else: the weights make up the difference,
// so a guide changes the variance and never the expectation.
#pragma once

#include <vector>

#include "controller/controller.hpp"
#include "smc/forms.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep::smc {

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
struct ProgramStage {
  std::vector<Draw> draws;
  std::vector<LinearForm> controls;   // only if a function of the problem needs them
  std::vector<LinearForm> states;     // none for a nonlinear plant
  std::vector<LinearForm> residuals;  // per guide and noise: the noise in that guide's deviations
  std::vector<Check> checks;
  std::vector<Interval> constraint_bounds;  // for the rows of the problem's other constraints
  QuadraticForm log_factor;                 // −cost/λ
  QuadraticForm twist;  // the log of EP's message from later steps; it steers resampling only
};

struct Program {
  const Problem* problem;
  const PassiveDynamics* passive;
  Layout layout;
  Step front;
  Vector start;
  std::vector<ProgramStage> stages;
  int own_guide = 0;
  Vector first_scores;
  double log_constant = 0;  // the part of the log weights that all paths share
  bool truncates_states = false;
  bool weighted_on_the_way = false;  // so that resampling by weight can help
};

}  // namespace pathep::smc
