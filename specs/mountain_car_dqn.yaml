# dqn drives up the hill in MountainCar-v0.
env: MountainCar-v0
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: dqn
  learning_rate: {from: 3e-3, to: 0, over: 120_000}
  gamma: 0.99
  n_steps: 4
  batch_size: 128
  buffer_size: 20_000
  learning_starts: 1000
  train_freq: 4
  target_update_interval: 500
  epsilon: {from: 1, to: 0.05, over: 20_000}
  normalize_reward: false
train: {steps: 120_000}
evaluate: {every: 2000, episodes: 100, stop_at: -99}
