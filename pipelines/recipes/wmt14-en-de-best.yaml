# The big model on WMT14 English-German with later published improvements. Not run by us.
extends: wmt14-en-de-big
vocab: {size: 32768}
train:
  # Ott et al. (2018), "Scaling Neural Machine Translation": 128 x 3,584 tokens a step, at a higher rate.
  batch_tokens: 458752
  learning_rate: 0.001
  adam_epsilon: 1e-8
  steps: 30000  # our choice
  checkpoint_every: 300
  validate_every: 900
  rdrop: 5  # Liang et al. (2021), "R-Drop"
average: {last: 10}
