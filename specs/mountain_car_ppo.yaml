# ppo drives up the hill in MountainCar-v0.
env: {id: MountainCar-v0, copies: 16}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: 1e-3
  gamma: 0.99
  gae_lambda: 0.98
  n_steps: 64
  batch_size: 256
  n_epochs: 8
  ent_coef: 0.01
  normalize_reward: true
train: {steps: 1_000_000}
evaluate: {every: 20_000, episodes: 100, stop_at: -104}
