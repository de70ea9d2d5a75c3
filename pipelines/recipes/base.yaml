# The paper's base model, for your own corpus: extend it and set `data`.
# Every default is the paper's, so there is nothing to change.
model: {d_model: 512, d_ff: 2048, heads: 8, encoder_layers: 6, decoder_layers: 6, dropout: 0.1}
train: {steps: 100000, batch_tokens: 25000, warmup: 4000, checkpoint_every: 1500}
average: {last: 5}
