# Fits itself to your own corpus, and to `train.minutes` if you give them: extend it and set `data`.
# Users' outputs are named by these lines, so they never change. The choices may: see auto_rules.py.
data:
  dev: {holdout: auto}
vocab: {size: auto, split_digits: true}
noise: {capitals: 0.2, title_case: 0.03, numbers: 0.25, verbatim: 0.06, joined: 0.02}
model:
  d_model: auto
  d_ff: auto
  heads: auto
  encoder_layers: auto
  decoder_layers: auto
  dropout: auto
  norm: pre
  positions: rotary
train:
  steps: auto
  batch_tokens: auto
  optimiser: muon
  learning_rate: auto
  warmup: auto
  schedule: linear
  weight_decay: auto
  rdrop: auto
  checkpoint_every: auto
  validation_sentences: 300
average: {last: 1, best: auto}  # the rate falls to 0, which does the work of averaging
decode: {alpha: auto}
