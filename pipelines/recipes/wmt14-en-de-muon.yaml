# The base model's size on WMT14 English-German, with what won on small corpora. Not run by us.
extends: wmt14-en-de-base
model: {norm: pre, positions: rotary}
train:  # as the rules of `auto` give them for this corpus
  steps: 75000
  batch_tokens: 32768
  optimiser: muon
  learning_rate: 0.003
  weight_decay: 0.065
  schedule: linear
average: {last: 1}
decode: {alpha: auto}
