# A two-link arm follows a circling goal: DDPG with batch norm.
env: {id: rlgraph/Reacher-v0, copies: 1}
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
  n_steps: 3
  noise: {type: gaussian, std: 0.2}
  normalize_reward: true
train: {episodes: 300}
evaluate: {every: {episodes: 5}, episodes: 10, stop_at: 35}
