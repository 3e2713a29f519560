// Checkpoints for work whose pieces take nanoseconds on some problems and seconds on others.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/threads.hpp"

namespace pathep {

// Passes a checkpoint about once in a million operations.
class Pacer {
 public:
  void spend(double operations) {
    spent_ += operations;
    if (spent_ < 1e6) return;
    spent_ = 0;
    checkpoint();
  }

 private:
  double spent_ = 0;
};

// Values(size), with checkpoints: the first touch of a gigabyte can take a second.
template <class Values>
Values paced_vector(std::size_t size) {
  constexpr std::size_t kPiece = 1 << 18;
  Values values;
  values.reserve(size);
  while (values.size() < size) {
    if (!values.empty()) checkpoint();
    values.resize(std::min(size, values.size() + kPiece));
  }
  return values;
}

}  // namespace pathep
