# The paper's big model, for your own corpus: extend it and set `data`.
extends: base
model: {d_model: 1024, d_ff: 4096, heads: 16, dropout: 0.3}
# The paper saved a checkpoint every 10 minutes, at 1.0 s a step.
train: {steps: 300000, checkpoint_every: 600, validate_every: 3000}
average: {last: 20}
