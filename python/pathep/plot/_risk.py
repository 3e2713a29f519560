"""Cost against risk."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pathep import _checks
from pathep.calibration import RiskCurve
from pathep.certificate import Certificate
from pathep.plot import _axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def risk_curve(
    curve: RiskCurve,
    certificate: Certificate | None = None,
    *,
    color: str = _axes.PATH,
    label: str = "EP, by margin",
    ax: Axes | None = None,
) -> Axes:
    """Cost against risk, with each point's margin and bars of one standard error.

    A point whose risk is below its own error is left out, as a log axis cannot place it.

    Args:
        curve: From `pathep.risk_curve`.
        certificate: Is marked at its bound.
        color: Of the curve.
        label: Its name in the legend.
        ax: Where to draw.
    """
    _checks.instance("curve", curve, RiskCurve)
    if certificate is not None:
        _checks.instance("certificate", certificate, Certificate)
    shown = np.argsort(curve.margin)
    shown = shown[((curve.risk > curve.risk_error) & np.isfinite(curve.cost_error))[shown]]
    risk, cost = curve.risk[shown], curve.cost[shown]
    errors = curve.cost_error[shown], curve.risk_error[shown]
    ax = _axes.axes_or_new(ax)
    ax.errorbar(risk, cost, *errors, marker="o", ms=4, color=color, elinewidth=0.8, label=label)
    for margin, x, y in zip(curve.margin[shown], risk, cost, strict=True):
        ax.annotate(f"{margin:.3g}", (x, y), (4, 4), textcoords="offset points", color=color)
    if certificate is not None:
        bound = certificate.risk_bound
        label = f"certified: at most {bound:.2g}"
        ax.plot(bound, certificate.mean_cost, "*", ms=13, color=_axes.PLAN, label=label, zorder=4)
    ax.set(xscale="log", xlabel="risk per episode", ylabel="mean cost")
    ax.legend()
    return ax
