# The paper's base model on WMT14 English-French.
extends: base
data:
  source: en
  target: fr
  train: [wmt14/train]
  dev: newstest2013
  test: {newstest2014: newstest2014}
vocab: {size: 32000}
encode: {max_tokens: 256}
