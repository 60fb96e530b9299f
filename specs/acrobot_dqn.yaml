# dqn swings up Acrobot-v1.
env: Acrobot-v1
preprocess: {}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: dqn
  learning_rate: {from: 1e-3, to: 5e-4, over: 100_000}
  gamma: 0.99
  n_steps: 1
  double: false
  loss: huber
  batch_size: 128
  buffer_size: 100_000
  learning_starts: 1000
  train_freq: 2
  target_update_interval: 100
  epsilon: {from: 1, to: 0.1, over: 12_000}
  normalize_reward: false
train: {steps: 100_000}
evaluate: {every: 1000, episodes: 100, stop_at: -73}
