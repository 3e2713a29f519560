// How far to move the nominal path toward each new solution, and when it has stopped moving.
//
// A step is cut back while the plant's linearisation fails over it, and when steps turn against
// each other they are relaxed by Aitken's rule, which lands a linear iteration on its fixed point.
#pragma once

#include "problem/path.hpp"
#include "transcription/transcription.hpp"

namespace pathep {

class LineSearch {
 public:
  // Sizes of a step, in planning deviations or in a share of the controls' size if that is more.
  struct Size {
    double whole;  // the largest change of any control
    double near;   // the same, with later steps discounted
  };

  void restart() { share_ = 1, last_.resize(0, 0); }
  Size measure(const Transcription& transcription, const Path& nominal, const Path& solution);
  // Moves `nominal` toward the solution that was last measured.
  void advance(const Problem& problem, Path& nominal, const Path& solution);

 private:
  double trusted_share(const Problem& problem, const Path& nominal, const Path& solution,
                       double share);

  double share_ = 1;
  Matrix step_, last_;  // of the controls, scaled
  Matrix states_, controls_, defects_, next_;
};

}  // namespace pathep
