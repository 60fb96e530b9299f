# ppo swings up Pendulum-v1.
env: {id: Pendulum-v1, copies: 8}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 2e-3, to: 0, over: 100_000}
  gamma: 0.96
  gae_lambda: 0.9
  n_steps: 250
  batch_size: 50
  n_epochs: 10
  ent_coef: 0
  log_std_init: 0
  normalize_reward: true
train: {steps: 100_000}
evaluate: {every: 10_000, episodes: 50}
