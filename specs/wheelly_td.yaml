# The Wheelly robot learns to find its label and rest there: online TD(λ) on a residual network.
#
# After the agent of Marco Marini's Wheelly (github.com/m-marini/wheellyj), with its preprocessors,
# layers and plain steps. What differs, because it learned better on our model of the robot:
# - It trains on a graded objective, in short episodes, and is scored on `find_label`.
# - It is discounted. The original's form is `average_reward_rate: 5e-3`, in place of `gamma`.
# - It has no dropout. The original drops 0.2 of the first layer's inputs and 0.5 in the branches.
# - The heads start small and entropy has a large weight, or tanh saturates and it halts too near.
# - Eight robots take turns to update the network. The rates are ours.
env:
  id: rlgraph/Wheelly-v0
  kwargs: {objective: approach_label}
  copies: 8
  time_limit: 400
preprocess:
  canMoveFeatures: {input: canMoveStates, layers: [features]}
  stateFeatures: {input: sectorStates, layers: [features]}
  hinderedSectors: {input: sectorStates, layers: [{equals: 2}]}
  labeledSectors: {input: sectorStates, layers: [{equals: 3}]}
  distanceFeatures: {input: sectorDistances, layers: [{tiles: 5}]}
  hinderedDistances: {input: distanceFeatures, layers: [{mask: hinderedSectors}]}
  labeledDistances: {input: distanceFeatures, layers: [{mask: labeledSectors}]}
network:
  layer0:
    concat: [canMoveFeatures, stateFeatures, hinderedDistances, labeledDistances]
    layers:
      - &dense {dense: {units: 144, init: glorot, max_abs_weight: 100}}
      - relu
  hidden0: {input: layer0, layers: &branch [*dense, relu, *dense]}
  resnet0: {sum: [layer0, hidden0], layers: [relu]}
  hidden1: {input: resnet0, layers: *branch}
  resnet1: {sum: [resnet0, hidden1], layers: [relu]}
  hidden2: {input: resnet1, layers: *branch}
  resnet2: {sum: [resnet1, hidden2], layers: [relu]}
  move:
    input: resnet2
    layers:
      - &head {dense: {units: auto, init: {glorot: 0.1}, max_abs_weight: 100}}
      - tanh
      - softmax: 0.29
  sensorAction: {input: resnet2, layers: [*head, tanh, {softmax: 0.434}]}
  critic: {input: resnet2, layers: [*head]}
algorithm:
  type: td_ac
  optimizer: sgd
  learning_rate: {from: 1e-3, to: 5e-5, over: 1_000_000}
  gamma: 0.85
  trace_decay: 0.3
  ent_coef: {from: 0.4, to: 0.06, over: 1_000_000}
  normalize_reward: false
train: {steps: 1_000_000, log_info: [blocked, label]}
evaluate:
  env: {kwargs: {objective: find_label}, time_limit: 2000}
  every: 1_000_000  # Only at the end: until entropy's weight has fallen, it cannot keep still.
  episodes: 20
  sample: true
  metric: reward_per_step
