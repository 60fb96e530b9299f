# sac swings up Pendulum-v1.
env: Pendulum-v1
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: sac
  learning_rate: {from: 3e-3, to: 3e-4, over: 20_000}
  gamma: 0.98
  n_steps: 3
  tau: 0.02
  batch_size: 64
  learning_starts: 500
  ent_coef_init: 0.2
  noise: null
  normalize_reward: false
train: {steps: 20_000}
evaluate: {every: 2000, episodes: 50}
