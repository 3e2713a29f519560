// A forest of poses, joined by free motions.
#pragma once

#include "arm/arm.hpp"

namespace pathep::arm {

class Tree {
 public:
  static constexpr int kNone = -1;
  struct Node {
    Configuration pose;
    int parent;
    double distance;  // to the nearest obstacle, or the margin if that is less
  };

  // Nearness is measured with each joint's change multiplied by its weight.
  Tree(const Configuration& origin, const Configuration& weights)
      : origin_(origin), weights_(weights) {}

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](int index) const { return nodes_[index]; }
  void clear() { nodes_.clear(), blocks_.clear(); }
  int add(const Node& node);
  int nearest(const Configuration& pose) const;
  Path path_to_root(int index) const;

 private:
  static constexpr int kBlock = 16;
  using Block = Eigen::Array<float, kBlock, 1>;

  Configuration origin_, weights_;
  std::vector<Node> nodes_;
  std::vector<Block> blocks_;  // one joint of kBlock nodes each, for a vectorised scan
};

}  // namespace pathep::arm
