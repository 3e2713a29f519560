#include "arm/tree.hpp"

namespace pathep::arm {

int Tree::add(const Node& node) {
  const int index = size(), joints = static_cast<int>(origin_.size());
  if (index % kBlock == 0) blocks_.resize(blocks_.size() + joints, Block::Constant(1e15F));
  for (int j = 0; j < joints; ++j) {
    blocks_[index / kBlock * joints + j][index % kBlock] =
        static_cast<float>(weights_[j] * (node.pose[j] - origin_[j]));
  }
  nodes_.push_back(node);
  return index;
}

int Tree::nearest(const Configuration& pose) const {
  const int joints = static_cast<int>(origin_.size());
  std::array<float, kMostLinks> query{};
  for (int j = 0; j < joints; ++j) {
    query[j] = static_cast<float>(weights_[j] * (pose[j] - origin_[j]));
  }
  float least = std::numeric_limits<float>::infinity();
  int best = 0;
  const Block* block = blocks_.data();
  for (int first = 0; first < size(); first += kBlock) {
    Block squares = Block::Zero();
    for (int j = 0; j < joints; ++j) squares += (*block++ - query[j]).square();
    if (squares.minCoeff() >= least) continue;
    int lane = 0;
    least = squares.minCoeff(&lane);
    best = first + lane;
  }
  return best;
}

Path Tree::path_to_root(int index) const {
  Path path;
  for (; index != kNone; index = nodes_[index].parent) path.push_back(nodes_[index].pose);
  return path;
}

}  // namespace pathep::arm
