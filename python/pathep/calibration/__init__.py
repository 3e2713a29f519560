"""From a risk to a margin: the search, the certificate, and the curve of risk against cost."""

from pathep.calibration._calibrate import calibrate
from pathep.calibration._curve import RiskCurve, risk_curve

__all__ = ["RiskCurve", "calibrate", "risk_curve"]
