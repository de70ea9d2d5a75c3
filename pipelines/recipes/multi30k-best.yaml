# Our best model on Multi30k English-German, in under two hours of one core.
extends: multi30k-quick
vocab: {size: 6000}
model: {d_model: 256, d_ff: 512, encoder_layers: 3, decoder_layers: 3, dropout: 0.3}
train:
  steps: 10000
  batch_tokens: 2048
  learning_rate: 0.002
  warmup: 600
  weight_decay: 0.2
  checkpoint_every: 500
  validate_every: 1000
decode: {beam: 5}
