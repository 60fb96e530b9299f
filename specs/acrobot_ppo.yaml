# ppo swings up Acrobot-v1.
env: {id: Acrobot-v1, copies: 16}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: 1e-3
  gamma: 0.99
  gae_lambda: 0.94
  n_steps: 256
  batch_size: 256
  n_epochs: 4
  ent_coef: 0
  normalize_reward: true
train: {steps: 1_000_000}
evaluate: {every: 20_000, episodes: 100, stop_at: -70}
