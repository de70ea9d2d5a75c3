# The paper's base model on WMT14 English-German.
extends: base
data:
  source: en
  target: de
  train: [wmt14/train]
  dev: newstest2013
  test: {newstest2014: newstest2014}
vocab: {size: 37000}
encode: {max_tokens: 256}
