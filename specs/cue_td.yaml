# td_ac learns online, with a linear recurrent unit, to recall a cue after 30 steps.
env: {id: rlgraph/Cue-v0, kwargs: {delay: 30}}
preprocess: {}
network: {memory: {lru: 32}, hidden: [32]}
algorithm: td_ac
train: {steps: 300_000}
evaluate: {every: 10_000, episodes: 200, stop_at: 1}
