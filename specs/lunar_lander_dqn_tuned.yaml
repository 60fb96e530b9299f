# Lunar lander by double, dueling DQN with three-step returns (needs the box2d extra).
#
# The task of lunar_lander_dqn.yaml, with a network and settings of our own.
env: {id: LunarLander-v3, copies: 1}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network:
  q: {input: scaled, layers: [{dense: 128}, relu, {dense: 128}, relu, {dense: 5}, dueling]}
algorithm:
  type: dqn
  optimizer: adam
  learning_rate: {from: 1e-3, to: 1e-4, over: 300_000}
  gamma: 0.995
  double: true
  loss: mse
  buffer_size: 200_000
  batch_size: 64
  learning_starts: 5_000
  train_freq: 2
  gradient_steps: 1
  n_steps: 3
  tau: 1
  target_update_interval: 500
  epsilon: {from: 1, to: 0.02, over: 40_000}
  max_grad_norm: 10
  normalize_reward: false
train: {steps: 500_000}
evaluate: {every: 40_000, episodes: 20, stop_at: 270}
