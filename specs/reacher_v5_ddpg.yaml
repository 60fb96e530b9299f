# The same DDPG network on the Reacher-v5 of Gymnasium (needs the mujoco extra).
#
# The networks are those of reacher_ddpg.yaml, whose original never ran on this task. The settings
# are ours. Good torques here are small, so the agent uses only part of their range. Observations
# are clipped, since rare huge speeds would make each batch's statistics unlike the stored ones.
env: {id: Reacher-v5, copies: 1, action_bounds: [-0.3, 0.3]}
preprocess:
  clipped: {input: obs, layers: [{clip: [-8, 8]}]}
network:
  actor:
    input: clipped
    layers: [batch_norm, {dense: 128}, relu, {dense: 128}, relu, {dense: auto}, tanh]
  state: {input: clipped, layers: [batch_norm, {dense: 128}, relu]}
  critic: {concat: [state, action], layers: [{dense: 128}, relu, {dense: 1}]}
algorithm:
  type: ddpg
  optimizer: adam
  learning_rate: 3e-4
  critic_learning_rate: 1e-3
  gamma: 0.95
  buffer_size: 1_000_000
  batch_size: 128
  learning_starts: 1_000
  train_freq: 50
  gradient_steps: 20
  tau: 0.01
  n_steps: 2
  noise: {type: gaussian, std: 0.2}
  normalize_reward: true
train: {steps: 200_000}
evaluate: {every: 10_000, episodes: 100, stop_at: -4.5}
