# Our best model on Multi30k English-German, in two hours of two CPU cores.
extends: multi30k-baseline
vocab: {size: 6000}
model: {d_model: 192, d_ff: 384, encoder_layers: 4, decoder_layers: 3, dropout: 0.2}
train:
  steps: 8750
  batch_tokens: 2048
  learning_rate: 0.003
  warmup: 600
  weight_decay: 0.2
  checkpoint_every: 250
  validate_every: 1500
average: {last: 6}
decode: {beam: 5, alpha: 1.6}
