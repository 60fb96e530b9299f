# A two-link arm follows a circling goal: DDPG with batch norm.
#
# After a published one-off agent for Unity's Reacher, whose networks, replay, batch and number of
# updates these are. The original has gamma 0.99, tau 1e-4 and one-step targets. The rates, the
# noise's size, the scaling of rewards and the penalty on actions are ours. Without that penalty the
# torques stick at their limits, and the arm whirls through the goal's orbit.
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
  gamma: 0.97
  buffer_size: 1_000_000
  batch_size: 128
  learning_starts: 1_000
  train_freq: 50
  gradient_steps: 40
  tau: 0.03
  n_steps: 3
  action_penalty: 0.05
  noise: {type: gaussian, std: 0.5}  # or {type: ou, std: 0.2, theta: 0.15}
  normalize_reward: true
train: {episodes: 300}
evaluate: {every: {episodes: 20}, episodes: 20, stop_at: 35}
