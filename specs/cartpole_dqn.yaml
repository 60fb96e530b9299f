# dqn balances CartPole-v1.
env: CartPole-v1
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: dqn
  learning_rate: {from: 2e-3, to: 1e-4, over: 50_000}
  gamma: 0.99
  n_steps: 3
  batch_size: 64
  buffer_size: 20_000
  learning_starts: 1000
  train_freq: 2
  target_update_interval: 100
  epsilon: {from: 1, to: 0.2, over: 8000}
  normalize_reward: false
train: {steps: 50_000}
evaluate: {every: 2000, episodes: 100, stop_at: 500}
