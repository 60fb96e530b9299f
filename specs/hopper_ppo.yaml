# ppo hops in Hopper-v5 (needs Gymnasium's mujoco extra).
env: {id: Hopper-v5, copies: 4}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 5e-4, to: 0, over: 1_000_000}
  gamma: 0.99  # With 0.995, about half of all seeds settle for standing still.
  gae_lambda: 0.95
  n_steps: 512
  batch_size: 128
  n_epochs: 10
  ent_coef: 0
  log_std_init: -0.7
  normalize_reward: true
train: {steps: 1_000_000}
evaluate: {every: 20_000, episodes: 5, stop_at: 2800}
