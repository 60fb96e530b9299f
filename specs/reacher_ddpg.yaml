# A two-link arm follows a circling goal: DDPG with batch norm.
#
# After a published one-off agent for Unity's Reacher, whose networks, replay and batch these are.
# The original has gamma 0.99, tau 1e-4, one-step targets and 40 updates every 50 steps; the rates and
# the scaling of rewards are ours too. It falls well short of the original's 30 on our model of the
# task: see docs/results.md.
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
  learning_rate: 1e-3
  critic_learning_rate: 1e-3
  gamma: 0.98
  buffer_size: 1_000_000
  batch_size: 128
  learning_starts: 5_000
  train_freq: 50
  gradient_steps: 10
  tau: 0.02
  n_steps: 8
  prioritized_replay: true
  noise: {type: gaussian, std: 0.4}  # or {type: ou, std: 0.2, theta: 0.15}
  normalize_reward: true
train: {episodes: 300}
evaluate: {every: {episodes: 15}, episodes: 10, stop_at: 35}
