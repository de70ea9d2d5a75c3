# A tiny model on a synthetic English-German corpus: every stage, offline, in minutes.
data:
  source: en
  target: de
  train: [synthetic/train]
  dev: synthetic/dev
  test: {synthetic: synthetic/test}
vocab: {size: 1000}
model: {d_model: 128, d_ff: 512, heads: 4, encoder_layers: 2, decoder_layers: 2, dropout: 0.0, norm: pre}
train: {steps: 1000, batch_tokens: 512, learning_rate: 0.003, warmup: 100, schedule: linear, checkpoint_every: 200}
average: {last: 1}
