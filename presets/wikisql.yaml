# yaml-language-server: $schema=../workflow/config.schema.json
# A small model from scratch answers WikiSQL's questions by selecting cells, and reads each table whole.
# results/reference/wikisql/ holds what it found. It downloads WikiSQL. To use an archive that you
# have, add `--config wikisql=PATH`.
title: Selecting cells on WikiSQL, from scratch
device: cpu
execution: {threads: 1}
analysis: {terms: main}

experiments:
  cells:
    encodings: [T0-M1-CPE-BMATCH-E0]
    seeds: [0]
    data:
      train: {dataset: wikisql, split: train}
      validation: {dataset: wikisql, split: dev, n: 1000}
      test:
        wikisql: {dataset: wikisql, split: test}
    model:
      answer: select
      scratch: {width: 64, heads: 4, encoder_layers: 4, feed_forward: 128, init: normal}
      tokenizer: frequent-words
      vocabulary_size: 3000
      bias_scale: 30
      max_tokens: 131072
      overflow: error
    recipe:
      supervision: cells
      cut_to_rows: [2, 3, 4, 5, 10]
      steps: 8000
      batch_size: 24
      learning_rate: 3.0e-3
      warmup_steps: 100
      decay_steps: 6000
      adam_beta2: 0.98
      weight_decay: 0.05
      label_smoothing: 0
      validate_every: 2000
      patience: null
