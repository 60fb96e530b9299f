# dqn flips 20 bits to a goal, by hindsight (needs stable-baselines3, for its environment).
env:
  id: stable_baselines3.common.envs:BitFlippingEnv
  kwargs: {n_bits: 20}
network:
  q: {concat: [observation, desired_goal], layers: [{dense: 256}, relu, {dense: 21}, dueling]}
algorithm:
  type: dqn
  hindsight: 4
  learning_rate: {from: 3e-3, to: 3e-4, over: 150_000}
  gamma: 0.9
  batch_size: 128
  train_freq: 8
  target_update_interval: 1000
  epsilon: 0.2
train: {steps: 150_000}
evaluate: {every: 10_000, episodes: 100, metric: info.is_success, stop_at: 1}
