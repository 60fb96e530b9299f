# ppo balances CartPole-v1.
env: {id: CartPole-v1, copies: 8}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 1e-3, to: 0, over: 100_000}
  gamma: 0.98
  gae_lambda: 0.8
  n_steps: 32
  batch_size: 256
  n_epochs: 10
  ent_coef: 0
  normalize_reward: true
train: {steps: 100_000}
evaluate: {every: 2000, episodes: 100, stop_at: 500}
