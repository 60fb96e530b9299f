# The same DDPG network on the Reacher-v5 of Gymnasium (needs the mujoco extra).
env: {id: Reacher-v5, copies: 1}
network:
  actor:
    input: obs
    layers: [batch_norm, {dense: 128}, relu, {dense: 128}, relu, {dense: auto}, tanh]
  state: {input: obs, layers: [batch_norm, {dense: 128}, relu]}
  critic: {concat: [state, action], layers: [{dense: 128}, relu, {dense: 1}]}
algorithm:
  type: ddpg
  optimizer: adam
  learning_rate: 3e-4
  critic_learning_rate: 1e-3
  gamma: 0.95
  buffer_size: 1_000_000
  batch_size: 128
  learning_starts: 5_000
  train_freq: 50
  gradient_steps: 40
  tau: 0.005
  n_steps: 1
  noise: {type: gaussian, std: 0.1}
  normalize_reward: false
train: {steps: 200_000}
evaluate: {every: 5_000, episodes: 50, stop_at: -4.2}
