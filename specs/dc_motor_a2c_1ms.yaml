# The DC motor's real control problem: 1 ms steps, random targets and an unseen load.
env:
  id: rlgraph/DCMotor-v0
  kwargs:
    sample_time: 0.001
    horizon: 1000
    target: {random: [0, 358], every: 250}
    disturbance: {random: [0, 0.05], every: 200}
  copies: 8
preprocess:
  scaled: {input: obs, layers: [{scale: {divide: [50, 358]}}]}
network:
  trunk: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu]}
  actor: {input: trunk, layers: [{dense: auto}, tanh]}
  std: {input: trunk, layers: [{dense: auto}, softplus, {clip: [1e-5, 1]}]}
  critic: {input: scaled, layers: [{dense: 100}, relu, {dense: 100}, relu, {dense: 1}]}
algorithm:
  type: a2c
  optimizer: adam
  learning_rate: {from: 5e-4, to: 0, over: 2_000_000}
  critic_learning_rate: 1e-3
  gamma: 0.9
  n_steps: 16
  gae_lambda: 0.8
  ent_coef: 0
  max_grad_norm: 0.5
  normalize_advantage: true
  normalize_reward: false
train: {steps: 2_000_000}
evaluate: {every: 100_000, episodes: 10}
