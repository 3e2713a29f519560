// A limit that is not linear: on a user's function, an obstacle or a track.
// Each kind is one file in limits/, which says both what is true and how EP approximates it.
#pragma once

#include <memory>

#include "problem/function.hpp"

namespace pathep {

class Lineariser;

// Steps of the plant, a row each.
struct Moves {
  Steps steps;
  MatrixView from, controls, to;
};

class Constraint {
 public:
  // `index` is its place in the problem's constraints.
  Constraint(int index, int rows) : index_(index), rows_(rows) {}
  virtual ~Constraint() = default;

  // A row as the user knows it.
  struct Source {
    int index, row;
  };
  virtual Source source(int row) const { return {index_, row}; }
  int rows() const { return rows_; }
  // Its factor writes its rows into a chain in order, unless they take turns in a pool of this
  // size.
  virtual int pool_size() const { return 0; }
  int chain_rows() const { return pool_size() > 0 ? pool_size() : rows_; }
  virtual bool calls_interpreter() const { return false; }
  virtual bool involves_control() const { return false; }

  // A move keeps the constraint if each of its values, a column per row, is within its limit.
  virtual void values(const Moves& moves, Eigen::Ref<Matrix> out) const = 0;
  virtual Interval limit(Step step, int row) const = 0;
  virtual void add_costs(const Moves& /*moves*/, Eigen::Ref<Vector> /*costs*/) const {}

  // The factor that writes this constraint into a window's rows from `first_row` on.
  virtual std::unique_ptr<Lineariser> make_lineariser(int first_row) const = 0;

 private:
  int index_, rows_;
};

}  // namespace pathep
