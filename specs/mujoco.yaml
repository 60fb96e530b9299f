# sac for any of Gymnasium's MuJoCo bodies (needs the mujoco extra): --set env.id=Walker2d-v5
#
# A simulated step costs far less than an update, so this takes many steps for each update of a
# small network, at a high rate that falls. With --set train.steps=N, also set
# algorithm.learning_rate.over=N.
env: {id: HalfCheetah-v5, copies: 16}
network:
  hidden: [128, 128]
  activation: silu  # With relu the cheetah often settles for a slow gait, and more so with layer_norm.
train: {steps: &steps 1_500_000}
algorithm:
  type: sac
  learning_rate: {from: 4e-3, to: 4e-4, over: *steps}
  train_freq: 16
  batch_size: 256
  policy_delay: 2
  tau: 0.03
  n_steps: 2  # With 1 the walker is slow to learn, and with 3 the cheetah is.
  buffer_size: 500_000
  learning_starts: 10_000
  ent_coef_init: 0.1
  noise: null
evaluate: {every: 100_000, episodes: 5}
