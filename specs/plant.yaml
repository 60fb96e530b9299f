# A controller for your own plant, with no steady-state error: replace the oven.
#
# The policy changes the input that was applied last by a matrix of gains times the deviations: the
# errors, and the recent changes of the sensors and inputs. So, like a PI controller, it can rest
# only where the error is zero, and it cannot wind up. A network sets the gains at each step.
env:
  id: rlgraph/StateSpace-v0
  kwargs:
    # The plant. This oven is 2·exp(−8s)/((30s + 1)(5s + 1)), give or take 30 %.
    num: [{nominal: 2, vary: 0.3, name: gain}]
    den: [[{nominal: 30, vary: 0.3, name: lag}, 1], [5, 1]]
    delay: {nominal: 8, vary: 0.3}
    names: {inputs: [heater], outputs: [temperature]}
    action_range: [0, 1]
    rate_limit: 0.125
    pwm_period: 2
    sensor_resolution: 0.01
    sample_time: 2  # Let a good step response take 10 to 50 samples,
    horizon: 300
    target: {random: [0.3, 1.2], every: 75}  # and let each level last long enough to settle.
    disturbance: {random: [-0.1, 0.1], every: 60}

    # The recipe, from here to the end, is the same for any plant.
    dict_observation: true
    observe_input: true
    corner_share: 0.5
    relative_costs: true
    travel_cost: 0.5  # Raise it for a calmer actuator.
    failure_cost: 100
  copies: 64
preprocess:
  changes: {concat: [sensors, input], layers: [{washout: [1, 2, 4, 8]}]}
  deviations: {concat: [error, changes], layers: [rescale]}
  point: {concat: [target, sensors, input], layers: [normalize]}
  share: {input: input, layers: [minmax]}
network:
  held: {input: share, layers: [{linear: {w: 2, b: -1}}]}
  move:
    concat: [deviations, point]
    layers:
      - {dense: 32}
      - tanh
      - {dense: 32}
      - tanh
      - {bilinear: {signal: deviations, units: auto}}
      - {linear: {w: 0.05}}
  actor: {sum: [held, move]}
  std:
    concat: [deviations, point]
    layers:
      - {dense: 16}
      - tanh
      - {dense: {units: auto, init: zeros}}
      - {linear: {b: -1}}
      - sigmoid
      - {linear: {w: 0.5, b: 0.002}}
  critic:
    concat: [deviations, point]
    layers: [{dense: 64}, relu, {dense: 64}, relu, {dense: 1}]
train: {steps: &steps 10_000_000}  # A third of it gives nearly as much.
algorithm:
  type: ppo
  optimizer: shampoo
  learning_rate: {from: 1.5e-3, to: 0, over: *steps}
  critic_learning_rate: {from: 3e-3, to: 0, over: *steps}
  ent_coef: {from: 0.05, to: 0.02, over: *steps}
  gamma: 0.98
  gae_lambda: 0.9
  td_clip: 5
  n_steps: 256
  batch_size: 1024
  n_epochs: 2
evaluate: {every: 500_000, episodes: 200}
