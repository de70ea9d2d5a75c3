# A small model that trains on a laptop, for your own corpus: extend it and set `data`.
vocab: {size: 8000}
model: {d_model: 256, d_ff: 1024, heads: 4, encoder_layers: 3, decoder_layers: 3, dropout: 0.1, norm: pre}
train: {steps: 4000, batch_tokens: 2048, learning_rate: 0.002, warmup: 400, checkpoint_every: 200, validation_sentences: 300}
average: {last: 5}
