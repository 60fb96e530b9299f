# The plants on which specs/plant.yaml is measured: what replaces its own, the oven.

oven: {}

# The motor of rlgraph/DCMotor-v0, with a load torque.
motor:
  A:
    - [{nominal: -311.29, vary: 0.3, name: resistance}, -8.4629]
    - [{nominal: 7761.8, vary: 0.3, name: 1/inertia}, {nominal: -0.88314, vary: 0.3, name: 1/inertia}]
  B: [{nominal: 161.29, vary: 0.3, name: supply}, 0]
  C: [0, 1]
  E: [0, {nominal: -147929, vary: 0.3, name: 1/inertia}]
  names: {inputs: [voltage], outputs: [speed], states: [current, speed], disturbances: [load]}
  sample_time: 0.001
  horizon: 300
  action_range: 43.83
  rate_limit: 4000
  sensor_resolution: 0.5
  target: {random: [0, 358], every: 75}
  disturbance: {random: [0, 0.05], every: 60}

# A cart of 0.5 kg with a rod of 0.2 kg and 0.6 m, linearised upright, and pushed by an unknown force.
pendulum:
  A:
    - [0, 1, 0, 0]
    - [0, {nominal: -0.1818, vary: 0.3, name: friction}, {nominal: 2.673, vary: 0.3, name: gravity}, 0]
    - [0, 0, 0, 1]
    - [0, {nominal: -0.4545, vary: 0.3, name: friction}, {nominal: 31.18, vary: 0.3, name: gravity}, 0]
  B: [0, {nominal: 1.818, vary: 0.3, name: drive}, 0, {nominal: 4.545, vary: 0.3, name: drive}]
  C: [1, 0, 0, 0]
  names: {inputs: [force], outputs: [position], states: [x, speed, angle, spin]}
  sample_time: 0.02
  horizon: 400
  action_range: 10
  rate_limit: 100
  observe_state: true
  sensor_resolution: [0.0005, 0.0005, 0.005, 0.0015, 0.015]
  state_limit: [2, 10, 0.5, 20]
  target: {random: [-0.5, 0.5], every: 135}
  disturbance: {random: [-1, 1], every: 100}

# Two tanks of 32 cm², each with a pump and an outlet, and joined by a pipe. Levels in cm and flows
# in cm³/s are measured from the working point.
tanks:
  A:
    - [{nominal: -0.275, vary: 0.3, name: tank 1}, {nominal: 0.221, vary: 0.3, name: tank 1}]
    - [{nominal: 0.221, vary: 0.3, name: tank 2}, {nominal: -0.279, vary: 0.3, name: tank 2}]
  B:
    - [{nominal: 0.03125, vary: 0.3, name: pump 1}, 0]
    - [0, {nominal: 0.03125, vary: 0.3, name: pump 2}]
  C: [[1, 0], [0, 1]]
  names: {inputs: [pump 1, pump 2], outputs: [level 1, level 2]}
  sample_time: 0.25
  horizon: 240
  action_range: 80
  rate_limit: 40
  observe_state: true
  sensor_resolution: [0.01, 0.01, 0.01, 0.01]
  target: {random: [-2, 2], every: 60}
  disturbance: {random: [-10, 10], every: 48}
