# The DC motor's real control problem: 1 ms steps, random targets and an unseen load.
#
# The networks and algorithm are those of dc_motor_a2c.yaml, whose original has no such problem.
# What differs: the agent also sees the previous observation and the error's integral, as a PID
# controller would; the deviation starts small and has a higher floor, without which the policy
# collapses; and it learns from short rollouts of eight copies, over a longer horizon.
env:
  id: rlgraph/DCMotor-v0
  kwargs:
    sample_time: 0.001
    horizon: 1000
    target: {random: [0, 358], every: 250}
    disturbance: {random: [0, 0.05], every: 200}
  copies: 8
preprocess:
  recent: {input: obs, layers: [{scale: {divide: [100, 358]}}, {stack: 2}]}
  integral: {input: obs, layers: [{select: [0]}, {integrate: {gain: 0.002, limit: 1}}]}
  scaled: {concat: [recent, integral]}
network:
  trunk: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu]}
  actor: {input: trunk, layers: [{dense: auto}, tanh]}
  std: {input: trunk, layers: [{dense: auto}, {linear: {b: -3}}, softplus, {clip: [0.01, 1]}]}
  critic: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu, {dense: 1}]}
algorithm:
  type: a2c
  optimizer: adam
  learning_rate: {from: 3e-4, to: 0, over: 1_000_000}
  critic_learning_rate: 1e-3
  gamma: 0.9
  n_steps: 16
  gae_lambda: 0.8
  vf_coef: 0.5
  ent_coef: 0
  max_grad_norm: 0.5
  normalize_advantage: true
  normalize_reward: false
train: {steps: 1_000_000}
evaluate: {every: 50_000, episodes: 10}
