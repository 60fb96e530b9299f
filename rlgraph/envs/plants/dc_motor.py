"""The motor of alerch97/Reinforcement-Learning-controller-for-a-DC-motor, as a linear plant."""

from typing import Any

from rlgraph.envs.plants.state_space import StateSpace

R, L, K = 1.93, 0.0062, 0.05247  # resistance, inductance and motor constant
FRICTION, J = 5.97e-6, 6.76e-6
TOP_SPEED = 358

# The states are current and speed, the input is the voltage, the disturbance is the load torque.
MOTOR: dict[str, Any] = {
    "A": [[-R / L, -K / L], [K / J, -FRICTION / J]],
    "B": [1 / L, 0],
    "C": [0, 1],
    "E": [0, -1 / J],
    "sample_time": 0.05,
    "horizon": 240,
    "action_range": 50,
    "input_limits": 43.83,
    "target": {"steps": [10, 50, 100, 150, 200, 250, 300, TOP_SPEED], "every": 30},
    "reward_scale": 0.95 / TOP_SPEED,
}


class DCMotor(StateSpace):
    """Any argument of StateSpace replaces the motor's own."""

    def __init__(self, **changes: Any) -> None:
        super().__init__(**(MOTOR | changes))
