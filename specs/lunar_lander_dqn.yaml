# Lunar lander by DQN with one hidden layer of 32 units (needs the box2d extra).
#
# After a published one-off agent for LunarLander-v2, with its network, discount, replay and batch, an
# update at every step and a target copied after every episode. What differs: double targets, a rate
# of 5e-4 (1e-4 there), ε multiplied by 0.998 an episode (0.99941), and a run that ends once it lands
# well (5,000 episodes).
env: {id: LunarLander-v3, copies: 1}
network:
  q: {input: obs, layers: [{dense: 32}, relu, {dense: auto}]}
algorithm:
  type: dqn
  optimizer: adam
  learning_rate: 5e-4
  gamma: 0.99
  double: true
  loss: mse
  buffer_size: 250_000
  batch_size: 32
  learning_starts: 1_000
  train_freq: 1
  gradient_steps: 1
  n_steps: 1
  tau: 1
  target_update_interval: {episodes: 1}
  epsilon: {from: 1, decay: 0.998, per: episode, to: 0.1}
  max_grad_norm: 10
train: {steps: 1_200_000}
evaluate: {every: 40_000, episodes: 15, stop_at: 240}
