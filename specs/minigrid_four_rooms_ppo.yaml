# ppo with a GRU searches MiniGrid's four rooms for the goal, from the raw view (needs minigrid).
env: {id: "minigrid:MiniGrid-FourRooms-v0", copies: 16}
preprocess:
  view: {input: image, layers: [normalize]}
network:
  seen: {input: view, layers: [{conv2d: {filters: 8, size: 2}}, relu, {dense: 64}, relu]}
  memory: {concat: [seen, previous_action], layers: [{gru: 64}]}
  trunk: {concat: [seen, memory], layers: [{dense: 64}, tanh]}
  actor: {input: trunk, layers: [{dense: {units: auto, init: {glorot: 0.05}}}, softmax]}
  critic: {input: trunk, layers: [{dense: 1}]}
algorithm:
  type: ppo
  learning_rate: {from: 2e-3, to: 1e-4, over: 1_500_000}
  gamma: 0.98
  gae_lambda: 0.85
  n_steps: 128
  sequence_length: 16
  batch_size: 256
  n_epochs: 3
  ent_coef: 0.01
train: {steps: 1_500_000}
# Actions are sampled when scoring too: the likeliest ones alone may walk in a circle.
evaluate: {every: 250_000, episodes: 200, sample: true}
