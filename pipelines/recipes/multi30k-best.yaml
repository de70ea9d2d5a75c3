# Our best model on Multi30k English-German, in an hour of two CPU cores with bf16.
extends: multi30k-baseline
vocab: {size: 6000}
model: {d_model: 192, d_ff: 384, encoder_layers: 4, decoder_layers: 3, dropout: 0.2}
train:
  steps: 5400
  batch_tokens: 4096
  optimiser: muon
  learning_rate: 0.008
  warmup: 400
  weight_decay: 0.45
  rdrop: 5
  checkpoint_every: 150
  validate_every: 900
average: {last: 8}
decode: {beam: 5, alpha: 2.4}
