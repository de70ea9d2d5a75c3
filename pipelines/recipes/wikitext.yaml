# A small decoder-only model that writes Wikipedia articles. Set data.train and data.test to WikiText's raw files.
data:
  task: generation
  dev: {holdout: 3}  # articles
vocab: {size: 1500}
model: {d_model: 128, d_ff: 384, heads: 4, decoder_layers: 3, dropout: 0.1, norm: pre, positions: rotary, max_positions: 256}
train:
  steps: 2000
  batch_tokens: 2048
  learning_rate: 0.005
  warmup: 150
  schedule: linear
  label_smoothing: 0.0
  weight_decay: 0.3
  checkpoint_every: 500
average: {last: 1}
