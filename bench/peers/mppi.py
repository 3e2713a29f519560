"""pytorch_mppi as a controller for `pathep.simulate`, on one thread in single precision."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from pytorch_mppi import MPPI

Tensor = torch.Tensor


class Mppi:
    """MPPI with all its costs worked out at once after the roll-out, which is fastest.

    The library itself charges ½ `temperature` × uᵀ`exploration`⁻¹u for each control.

    Args:
        dynamics: Maps states (K, n) and controls (K, m) to the next states.
        path_cost: Maps the states (K, T, n) that the controls (K, T, m) lead to, to (K,).
        states: n.
        exploration: The variances of the samples' controls, (m,).
        temperature: λ.
        horizon: The steps to look ahead.
        steps: The length of the task, if the horizon is to shrink toward its end.
        samples: K.
        first_rounds: Updates at an episode's first step, where there is no warm start.
        options: For `MPPI`, such as `u_min` and `u_max`.
    """

    def __init__(
        self,
        dynamics: Callable[[Tensor, Tensor], Tensor],
        path_cost: Callable[[Tensor, Tensor], Tensor],
        *,
        states: int,
        exploration: ArrayLike,
        temperature: float,
        horizon: int,
        steps: int | None = None,
        samples: int = 1000,
        first_rounds: int = 30,
        **options: Any,
    ) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(0)
        nothing = torch.zeros(samples)
        self._horizon, self._steps, self._first_rounds = horizon, steps, first_rounds
        self._mppi = MPPI(
            dynamics,
            lambda x, u: nothing,
            states,
            torch.diag(torch.tensor(exploration, dtype=torch.float32)),
            num_samples=samples,
            horizon=horizon,
            terminal_state_cost=lambda x, u: path_cost(x[0], u[0]),
            lambda_=temperature,
            **options,
        )
        self.reset()

    def reset(self) -> None:
        self._mppi.change_horizon(self._horizon)
        self._mppi.U = torch.zeros_like(self._mppi.U)
        self._is_warm = False

    @torch.inference_mode()
    def control(self, x: np.ndarray, t: int) -> np.ndarray:
        state = torch.tensor(x, dtype=torch.float32)
        if self._is_warm:
            self._mppi.shift_nominal_trajectory()
        if self._steps is not None:
            self._mppi.change_horizon(min(self._horizon, self._steps - t))
        for _ in range(1 if self._is_warm else self._first_rounds):
            control = self._mppi.command(state, shift_nominal_trajectory=False)
        self._is_warm = True
        return control.numpy()
