# A tiny model on Multi30k English-German, trained with plain Adam: what the studies in the docs vary.
data:
  source: en
  target: de
  train: [multi30k/train]
  dev: multi30k/val
  test: {test2016: multi30k/test2016}
vocab: {size: 4000}
model: {d_model: 128, d_ff: 512, heads: 4, encoder_layers: 2, decoder_layers: 1, dropout: 0.0, norm: pre}
train:
  steps: 1800
  batch_tokens: 1024
  learning_rate: 0.004
  warmup: 200
  schedule: linear
  checkpoint_every: 300
  validation_sentences: 300
average: {last: 1}  # the rate falls to 0, which does the work of averaging
decode: {beam: 4, alpha: 1.0}
