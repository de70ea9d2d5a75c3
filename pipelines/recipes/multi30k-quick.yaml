# A small model on Multi30k English-German, in minutes on two cores.
extends: multi30k-baseline
model: {d_ff: 256, encoder_layers: 3, decoder_layers: 2}
train:
  steps: 1500
  batch_tokens: 2048
  optimiser: muon
  learning_rate: 0.012
  weight_decay: 0.45
  warmup: 150
decode: {alpha: 1.6}
