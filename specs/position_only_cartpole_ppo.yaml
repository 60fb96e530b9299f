# ppo with a GRU balances POPGym's PositionOnlyCartPoleHard.
#
# It needs `pip install popgym`.
imports: [popgym]
env: {id: popgym-PositionOnlyCartPoleHard-v0, copies: 8}
preprocess:
  scaled: {input: obs, layers: [normalize]}
network: {input: [scaled, previous_action], memory: {gru: 32}, hidden: [32], activation: tanh}
algorithm:
  type: ppo
  learning_rate: 2e-3
  gamma: 0.98
  gae_lambda: 0.9
  n_steps: 32
  sequence_length: 16
  batch_size: 128
train: {steps: 3_000_000}
evaluate: {every: 10_000, episodes: 50, stop_at: 0.999}
