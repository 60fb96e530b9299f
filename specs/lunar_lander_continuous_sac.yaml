# sac lands LunarLanderContinuous-v3 (needs Gymnasium's box2d extra).
env: {id: LunarLanderContinuous-v3, copies: 4}
preprocess: {}
network: {hidden: [64, 64], activation: relu}
algorithm:
  type: sac
  learning_rate: 1e-3
  gamma: 0.994
  n_steps: 3
  tau: 0.01
  batch_size: 128
  buffer_size: 60_000
  learning_starts: 5000
  train_freq: 2
  ent_coef_init: 0.3
  noise: null
  normalize_reward: false
train: {steps: 500_000}
evaluate: {every: 20_000, episodes: 20, stop_at: 272}
