# Our best model on Multi30k English-German, in two hours of one CPU core.
extends: multi30k-quick
vocab: {size: 6000}
model: {d_model: 256, d_ff: 512, encoder_layers: 3, decoder_layers: 3, dropout: 0.25}
train:
  steps: 7500
  batch_tokens: 2048
  learning_rate: 0.002
  warmup: 500
  weight_decay: 0.2
  checkpoint_every: 500
  validate_every: 1500
average: {last: 3}
decode: {beam: 5, alpha: 1.6}
