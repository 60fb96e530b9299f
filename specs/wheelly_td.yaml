# The Wheelly robot learns to explore with its sonar: online TD(λ) on a residual network.
env:
  id: rlgraph/Wheelly-v0
  kwargs: {objective: find_label}  # or halt
  copies: 1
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
      - dense: {units: 144, dropout: 0.2, init: glorot, max_abs_weight: 100}
      - relu
  hidden0:
    input: layer0
    layers: &branch
      - &dense {dense: {units: 144, dropout: 0.5, init: glorot, max_abs_weight: 100}}
      - relu
      - *dense
  resnet0: {sum: [layer0, hidden0], layers: [relu]}
  hidden1: {input: resnet0, layers: *branch}
  resnet1: {sum: [resnet0, hidden1], layers: [relu]}
  hidden2: {input: resnet1, layers: *branch}
  resnet2: {sum: [resnet1, hidden2], layers: [relu]}
  move:
    input: resnet2
    layers:
      - &head {dense: {units: auto, init: glorot, max_abs_weight: 100}}
      - tanh
      - softmax: 0.29
  sensorAction: {input: resnet2, layers: [*head, tanh, {softmax: 0.434}]}
  critic: {input: resnet2, layers: [*head]}
algorithm:
  type: td_ac
  optimizer: sgd
  learning_rate: 1e-4
  average_reward_rate: 5e-3
  trace_decay: 0.5
  ent_coef: 0
train: {steps: 200_000, log_info: [blocked, label]}
evaluate: {every: 25_000, episodes: 5, sample: true, metric: reward_per_step}
