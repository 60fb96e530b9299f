# a2c swings up Acrobot-v1.
env: {id: Acrobot-v1, copies: 16}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: a2c
  optimizer: rmsprop
  learning_rate: 7e-4
  gamma: 0.99
  gae_lambda: 1
  n_steps: 5
  ent_coef: 0
  normalize_reward: true
train: {steps: 500_000}
evaluate: {every: 10_000, episodes: 100, stop_at: -77}
