"""Control of noisy systems inside hard limits, by Expectation Propagation."""

from pathep import arm, plot, tasks
from pathep._native import VECTOR_LEVEL
from pathep.calibration import RiskCurve, calibrate, risk_curve
from pathep.causes import Cause
from pathep.certificate import Certificate, RiskUnreachable
from pathep.constraints import Bounds
from pathep.controller import Controller
from pathep.corridor import Corridor
from pathep.costs import Quadratic
from pathep.dynamics import Linear
from pathep.end_cost import EndCost
from pathep.ep import EP
from pathep.episodes import Episodes
from pathep.fixed_walls import FixedWalls
from pathep.grid import Grid
from pathep.moments import truncated_moments
from pathep.monte_carlo import MonteCarlo
from pathep.nonlinear import Constraint, Nonlinear
from pathep.obstacles import Disc, Polygon
from pathep.problem import Problem
from pathep.results import Diagnosis, Info, Plan, RiskWarning, SolveWarning, Status
from pathep.simulation import simulate
from pathep.tasks import Task

__version__ = "0.1.0"

__all__ = [
    "EP",
    "VECTOR_LEVEL",
    "Bounds",
    "Cause",
    "Certificate",
    "Constraint",
    "Controller",
    "Corridor",
    "Diagnosis",
    "Disc",
    "EndCost",
    "Episodes",
    "FixedWalls",
    "Grid",
    "Info",
    "Linear",
    "MonteCarlo",
    "Nonlinear",
    "Plan",
    "Polygon",
    "Problem",
    "Quadratic",
    "RiskCurve",
    "RiskUnreachable",
    "RiskWarning",
    "SolveWarning",
    "Status",
    "Task",
    "arm",
    "calibrate",
    "plot",
    "risk_curve",
    "simulate",
    "tasks",
    "truncated_moments",
]
