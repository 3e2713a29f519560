#include "smc/forms.hpp"

namespace pathep::smc {

LinearForm::LinearForm(const Eigen::Ref<const Coefficients>& coefficients)
    : constant_(coefficients[coefficients.size() - 1]) {
  const auto variables = coefficients.head(coefficients.size() - 1);
  terms_.reserve((variables.array() != 0).count());
  for (int column = 0; column < variables.size(); ++column) {
    if (variables[column] != 0) terms_.push_back({variables[column], column});
  }
}

void LinearForm::write(Columns columns, int at, double* out) const {
  for_block(columns, at, [out](int i, Doubles values) { simd::store(out + i, values); });
}

void LinearForm::subtract_half_square(Columns columns, int at, double* total) const {
  for_block(columns, at, [total](int i, Doubles values) {
    simd::store(total + i, simd::load<Doubles>(total + i) - 0.5 * values * values);
  });
}

BlockMask LinearForm::within(Columns columns, int at, Interval interval) const {
  BlockMask inside = 0;
  for_block(columns, at,
            [&](int i, Doubles values) { inside |= simd::lanes_within(values, interval) << i; });
  return inside;
}

void QuadraticForm::add(const Layout& layout, const MatrixView& weight, const VectorView& pull,
                        const VectorView& centre) {
  Coefficients factor = Coefficients::Zero(layout.one() + 1);
  for (int i = 0; i < pull.size(); ++i) {  // d_i times the terms of the lower triangle
    auto jacobian = factor.segment(layout.state(), i + 1);
    jacobian = -weight.row(i).head(i + 1);
    jacobian[i] /= 2;
    factor[layout.one()] = pull[i] - jacobian.dot(centre.head(i + 1));
    if (!factor.isZero(0)) products_.push_back({layout.state() + i, centre[i], LinearForm(factor)});
  }
}

void QuadraticForm::add_to(Columns columns, int at, double* total) const {
  for (const Product& product : products_) {
    const double *column = columns[product.column] + at, centre = product.centre;
    product.factor.for_block(columns, at, [=](int i, Doubles factor) {
      simd::store(total + i, simd::load<Doubles>(total + i) +
                                 factor * (simd::load<Doubles>(column + i) - centre));
    });
  }
}

}  // namespace pathep::smc
