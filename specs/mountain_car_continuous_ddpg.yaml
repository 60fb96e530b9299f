# ddpg drives up the hill in MountainCarContinuous-v0, exploring with drifting noise.
env: MountainCarContinuous-v0
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: ddpg
  learning_rate: 1e-3
  gamma: 0.99
  n_steps: 3
  tau: 0.005
  batch_size: 64
  learning_starts: 100
  train_freq: 4
  noise: {type: ou, std: 0.2, theta: 0.03}
  normalize_reward: false
train: {steps: 300_000}
evaluate: {every: 5000, episodes: 30, stop_at: 93.7}
