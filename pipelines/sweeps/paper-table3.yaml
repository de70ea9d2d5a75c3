# Every row of the paper's Table 3: WMT14 English-German, scored on newstest2013. Not run by us.
extends: wmt14-en-de-base
data: {test: {}}  # so the table shows the dev set
average: {last: 1}
evaluate: {pictures: 0}
variants:
  base:
  A-heads-1: {model.heads: 1}
  A-heads-4: {model.heads: 4}
  A-heads-16: {model.heads: 16}
  A-heads-32: {model.heads: 32}
  B-d_k-16: {model.d_k: 16}
  B-d_k-32: {model.d_k: 32}
  C-layers-2: {model.encoder_layers: 2, model.decoder_layers: 2}
  C-layers-4: {model.encoder_layers: 4, model.decoder_layers: 4}
  C-layers-8: {model.encoder_layers: 8, model.decoder_layers: 8}
  C-d_model-256: {model.d_model: 256}
  C-d_model-1024: {model.d_model: 1024}
  C-d_ff-1024: {model.d_ff: 1024}
  C-d_ff-4096: {model.d_ff: 4096}
  D-dropout-0.0: {model.dropout: 0.0}
  D-dropout-0.2: {model.dropout: 0.2}
  D-smoothing-0.0: {train.label_smoothing: 0.0}
  D-smoothing-0.2: {train.label_smoothing: 0.2}
  E-learned: {model.positions: learned}
  big: {model: {d_model: 1024, d_ff: 4096, heads: 16, dropout: 0.3}, train.steps: 300000}
# Vaswani et al. (2017). Their BLEU is on Moses tokens with compounds split, and so above sacreBLEU's.
published:
  base: {perplexity: 4.92, paper_bleu: 25.8, parameters: 65e6}
  A-heads-1: {perplexity: 5.29, paper_bleu: 24.9}
  A-heads-4: {perplexity: 5.0, paper_bleu: 25.5}
  A-heads-16: {perplexity: 4.91, paper_bleu: 25.8}
  A-heads-32: {perplexity: 5.01, paper_bleu: 25.4}
  B-d_k-16: {perplexity: 5.16, paper_bleu: 25.1, parameters: 58e6}
  B-d_k-32: {perplexity: 5.01, paper_bleu: 25.4, parameters: 60e6}
  C-layers-2: {perplexity: 6.11, paper_bleu: 23.7, parameters: 36e6}
  C-layers-4: {perplexity: 5.19, paper_bleu: 25.3, parameters: 50e6}
  C-layers-8: {perplexity: 4.88, paper_bleu: 25.5, parameters: 80e6}
  C-d_model-256: {perplexity: 5.75, paper_bleu: 24.5, parameters: 28e6}
  C-d_model-1024: {perplexity: 4.66, paper_bleu: 26.0, parameters: 168e6}
  C-d_ff-1024: {perplexity: 5.12, paper_bleu: 25.4, parameters: 53e6}
  C-d_ff-4096: {perplexity: 4.75, paper_bleu: 26.2, parameters: 90e6}
  D-dropout-0.0: {perplexity: 5.77, paper_bleu: 24.6}
  D-dropout-0.2: {perplexity: 4.95, paper_bleu: 25.5}
  D-smoothing-0.0: {perplexity: 4.67, paper_bleu: 25.3}
  D-smoothing-0.2: {perplexity: 5.47, paper_bleu: 25.7}
  E-learned: {perplexity: 4.92, paper_bleu: 25.7}
  big: {perplexity: 4.33, paper_bleu: 26.4, parameters: 213e6}
