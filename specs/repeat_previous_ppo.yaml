# ppo with a GRU names the card of four steps ago, in POPGym's RepeatPreviousEasy.
#
# It needs `pip install popgym`.
imports: [popgym]
env: {id: popgym-RepeatPreviousEasy-v0, copies: 8}
network: {memory: {gru: 64}, hidden: [32], activation: tanh}
algorithm:
  type: ppo
  learning_rate: 3e-3
  gamma: 0.5  # An action changes nothing that follows.
  n_steps: 64
  sequence_length: 16
  batch_size: 256
  n_epochs: 4
train: {steps: 3_000_000}
evaluate: {every: 20_000, episodes: 50, stop_at: 0.995}
