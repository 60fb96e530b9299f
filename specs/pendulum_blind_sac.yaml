# sac with a GRU swings up Pendulum-v1 without its velocity.
env: Pendulum-v1
preprocess:
  position: {input: obs, layers: [{select: [0, 1]}]}
network: {input: [position, previous_action], memory: {gru: 32}, hidden: [64, 64], activation: relu}
algorithm:
  type: sac
  learning_rate: {from: 3e-3, to: 3e-4, over: 50_000}
  gamma: 0.98
  n_steps: 2
  tau: 0.02
  batch_size: 128
  sequence_length: 8
  burn_in: 4
  train_freq: 2
  ent_coef_init: 0.1
  noise: null
train: {steps: 50_000}
evaluate: {every: 5000, episodes: 100}
