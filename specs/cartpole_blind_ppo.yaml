# ppo with a GRU balances CartPole-v1 without its velocities.
env: {id: CartPole-v1, copies: 8}
preprocess:
  positions: {input: obs, layers: [{select: [0, 2]}, normalize]}
network: {input: [positions, previous_action], memory: {gru: 32}, hidden: [32], activation: tanh}
algorithm:
  type: ppo
  learning_rate: {from: 3e-3, to: 0, over: 100_000}
  gamma: 0.98
  gae_lambda: 0.9
  n_steps: 32
  sequence_length: 16
  batch_size: 128
  n_epochs: 10
train: {steps: 100_000}
evaluate: {every: 4000, episodes: 100, stop_at: 500}
