// A random chain, and the same Gaussian written out over its stacked noises w.
#pragma once

#include <Eigen/Dense>
#include <cstdint>
#include <vector>

#include "math/random.hpp"
#include "riccati/chain.hpp"

namespace pathep::test {

struct DenseChain {
  DenseChain(int states, int noises, int stages, std::uint64_t seed)
      : chain({states, noises, 1, stages}),
        stream(seed, Purpose::kPlant),
        start(draw(states, 1)),
        precision(Matrix::Identity(noises * stages, noises * stages)),
        shift(Vector::Zero(noises * stages)),
        rows(stages, noises * stages),
        free_rows(stages) {
    Matrix response = Matrix::Zero(states, noises * stages);
    Vector free = start;
    for (int i = 0; i < stages; ++i) {
      const Matrix transition =
          0.9 * Matrix::Identity(states, states) + 0.3 * draw(states, states) / states;
      const Matrix noise = draw(states, noises), root = 0.3 * draw(states, 1);
      const Vector offset = draw(states, 1), pull = draw(states, 1), row = draw(states, 1);
      const Matrix weight = root * root.transpose();
      chain.push_back();
      chain.set_dynamics(i, transition, noise);
      chain.offset(i) = offset;
      chain.precision(i) = weight;
      chain.shift(i) = pull;
      chain.set_row(i, 0, row);

      response = (transition * response).eval();
      response.middleCols(i * noises, noises) = noise;
      free = (transition * free + offset).eval();
      precision += response.transpose() * weight * response;
      shift += response.transpose() * (pull - weight * free);
      rows.row(i) = row.transpose() * response;
      free_rows[i] = row.dot(free);
    }
  }

  Matrix draw(int height, int width) {
    Vector entries(height * width);
    stream.normals({0, 0, ++draws, 0}, entries);
    return entries.reshaped(height, width);
  }

  void add_site(int i, double site_precision, double site_shift) {
    Site& site = chain.site(i, 0);
    site.precision += site_precision, site.shift += site_shift;
    chain.touch(i);
    precision += site_precision * rows.row(i).transpose() * rows.row(i);
    shift += (site_shift - site_precision * free_rows[i]) * rows.row(i).transpose();
  }

  Vector mean() const { return precision.llt().solve(shift); }
  Vector row_means() const { return free_rows + rows * mean(); }
  Matrix row_covariance() const { return rows * precision.llt().solve(rows.transpose()); }

  Vector chain_noises() {
    const int noises = chain.shape().noises;
    Vector all(shift.size());
    for (int i = 0; i < chain.length(); ++i) all.segment(i * noises, noises) = chain.noise_mean(i);
    return all;
  }

  Chain chain;
  Stream stream;
  std::uint32_t draws = 0;
  Vector start;
  Matrix precision;
  Vector shift;
  Matrix rows;  // z = free_rows + rows w
  Vector free_rows;
};

}  // namespace pathep::test
