# dqn plays MinAtar's Breakout, or another game with --set env.kwargs.game=NAME (needs minatar).
env:
  id: minatar.gym:BaseEnv
  kwargs: {game: breakout, use_minimal_action_set: true}  # the same as MinAtar/Breakout-v1
  copies: 16
network:
  vision: [{conv2d: 16}, relu, {dense: 128}, layer_norm, relu]
  hidden: []
algorithm:
  type: dqn
  learning_rate: 5e-4
  n_steps: 3
  batch_size: 64
  train_freq: 16
  gradient_steps: 1
  buffer_size: 100_000
  learning_starts: 5000
  target_update_interval: 2000
  tau: 1
  epsilon: {from: 1, to: 0.02, over: 100_000}
train: {steps: 2_000_000}
evaluate: {every: 100_000, episodes: 20, max_steps: 5000}
