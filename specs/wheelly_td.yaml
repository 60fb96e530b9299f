# The Wheelly robot learns to explore with its sonar: online TD(λ) on a residual network.
#
# After the agent of Marco Marini's Wheelly (github.com/m-marini/wheellyj), with its preprocessors,
# layers and plain steps. What differs, because each learned much better on our model of the robot:
# - It is discounted. The original's form is `average_reward_rate: 5e-3`, in place of `gamma`.
# - It has no dropout. The original drops 0.2 of the first layer's inputs and 0.5 in the branches.
# - The heads start small and entropy has a weight, which keeps tanh from saturating.
# - The rates are ours. Heads that learn faster than this collapse to standing still.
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
  learning_rate: {from: 6e-4, to: 1e-5, over: 2_500_000}
  gamma: 0.8
  trace_decay: 0.5
  actor_weights: {move: 0.4, sensorAction: 0.4}
  ent_coef: {from: 0.05, to: 0.01, over: 2_500_000}
  normalize_reward: false
train: {steps: 2_500_000, log_info: [blocked, label]}
# Scored only at the end: earlier policies earn more, but collide more often.
evaluate: {every: 2_500_000, episodes: 40, sample: true, metric: reward_per_step}
