# ppo lands LunarLanderContinuous-v3 (needs Gymnasium's box2d extra).
env: {id: LunarLanderContinuous-v3, copies: 16}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 1e-3, to: 0, over: 1_000_000}
  gamma: 0.999
  gae_lambda: 0.98
  n_steps: 256
  batch_size: 128
  n_epochs: 10
  ent_coef: 0
  log_std_init: -0.3
  normalize_reward: true
train: {steps: 1_000_000}
evaluate: {every: 40_000, episodes: 20, stop_at: 276}
