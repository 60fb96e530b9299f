# ppo with a linear recurrent unit names the card of 32 steps ago, in POPGym's RepeatPreviousMedium.
#
# It needs `pip install popgym`.
imports: [popgym]
env: {id: popgym-RepeatPreviousMedium-v0, copies: 8}
network: {memory: {lru: 256}, hidden: [64], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 3e-3, to: 0, over: 1_000_000}
  gamma: 0  # An action changes nothing that follows.
  n_steps: 128
  sequence_length: 128
  batch_size: 512
  n_epochs: 4
  ent_coef: 0.01
train: {steps: 1_000_000}
evaluate: {every: 100_000, episodes: 50, stop_at: 0.995}
