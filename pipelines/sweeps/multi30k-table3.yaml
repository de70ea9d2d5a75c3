# The paper's Table 3 scaled down: Multi30k English-German, scored on its dev set, minutes a run.
extends: multi30k-baseline
data: {test: {}}
model: {heads: 8, decoder_layers: 2, dropout: 0.1}
train: {steps: 1000, warmup: 150, checkpoint_every: 1000, validation_sentences: 200}
evaluate: {pictures: 0}
seeds: [1, 2]
variants:  # widths are a quarter of the paper's
  base:
  A-heads-1: {model.heads: 1}
  A-heads-4: {model.heads: 4}
  A-heads-16: {model.heads: 16}
  A-heads-32: {model.heads: 32}
  B-d_k-4: {model.d_k: 4}
  B-d_k-8: {model.d_k: 8}
  C-layers-1: {model.encoder_layers: 1, model.decoder_layers: 1}
  C-layers-3: {model.encoder_layers: 3, model.decoder_layers: 3}
  C-layers-4: {model.encoder_layers: 4, model.decoder_layers: 4}
  C-d_model-64: {model.d_model: 64}
  C-d_model-256: {model.d_model: 256}
  C-d_ff-256: {model.d_ff: 256}
  C-d_ff-1024: {model.d_ff: 1024}
  D-dropout-0.0: {model.dropout: 0.0}
  D-dropout-0.2: {model.dropout: 0.2}
  D-smoothing-0.0: {train.label_smoothing: 0.0}
  D-smoothing-0.2: {train.label_smoothing: 0.2}
  E-learned: {model.positions: learned}
  big: {model: {d_model: 256, d_ff: 1024, heads: 16, dropout: 0.3}, train.steps: 3000}
