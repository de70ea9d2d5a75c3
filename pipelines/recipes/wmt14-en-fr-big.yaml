# The paper's big model on WMT14 English-French.
extends: big
data:
  source: en
  target: fr
  train: [wmt14/train]
  dev: newstest2013
  test: {newstest2014: newstest2014}
vocab: {size: 32000}
encode: {max_tokens: 256}
model: {dropout: 0.1}
