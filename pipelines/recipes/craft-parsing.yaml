# A small parser for the open CRAFT treebank. Set data.train, data.dev and data.test to your copy.
data: {task: parsing}
vocab: {size: 2000}
encode: {max_tokens: 300}
model: {d_model: 128, d_ff: 384, heads: 4, encoder_layers: 1, decoder_layers: 3, dropout: 0.0, norm: pre, positions: rotary}
train:
  steps: 3500
  batch_tokens: 1536
  learning_rate: 0.004
  warmup: 200
  schedule: linear
  label_smoothing: 0.0
  weight_decay: 0.1
  checkpoint_every: 500
  validate_every: 1000
  validation_sentences: 100
average: {last: 1}
decode: {beam: 2, alpha: 0.3, extra_length: 300}
