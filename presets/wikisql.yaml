# yaml-language-server: $schema=../workflow/config.schema.json
# Small models answer real questions by selecting cells, and read each test table whole.
# results/reference/wikisql/ holds what it found. It downloads WikiSQL, WikiTableQuestions and MiniLM.
# To use archives that you have, add `--config wikisql=PATH wtq=PATH`.
title: Selecting cells for real questions, scaled down
device: cpu
execution: {threads: 1}
analysis: {terms: main}

experiments:
  # From scratch, and told the cells.
  cells:
    encodings: &best [T0-M1-CPE-BMATCH-E0]
    seeds: &seeds [0, 1, 2]
    data: &data
      train: {dataset: wikisql, split: train}
      validation: {dataset: wikisql, split: dev, n: 1000}
      test:
        wikisql: {dataset: wikisql, split: test}
    model: &model
      answer: select
      scratch: {width: 64, heads: 4, encoder_layers: 4, feed_forward: 128, init: normal}
      tokenizer: frequent-words
      vocabulary_size: 3000
      bias_scale: 30
      max_tokens: 131072
      overflow: error
    recipe: &recipe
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

  # Those runs go on with made-up comparisons among the questions, to tell "less" from "more".
  comparing:
    encodings: *best
    seeds: *seeds
    init_from: cells
    data:
      <<: *data
      train: {dataset: wikisql, split: train, comparisons: 9000}
    model: *model
    recipe: {<<: *recipe, steps: 1500, learning_rate: 1.0e-3, decay_steps: 1200, validate_every: 1500}

  # From the answers alone: that encoding, and three that differ from it in the mask, the positions or the embeddings.
  answers:
    encodings: &varied [T0-M1-CPE-BMATCH-E0, T0-M0-CPE-BMATCH-E0, T0-M1-TPE-BMATCH-E0, T0-M1-CPE-BMATCH-E1]
    seeds: *seeds
    data: &sampled
      <<: *data
      validation: {dataset: wikisql, split: dev, n: 300}
      test:
        wikisql: {dataset: wikisql, split: test, n: 1500}
    model: *model
    recipe: {<<: *recipe, supervision: answers, steps: 1800, decay_steps: 700, validate_every: 600}

  # The same four, told the cells.
  cells_briefly:
    encodings: *varied
    seeds: *seeds
    data: *sampled
    model: *model
    recipe: {<<: *recipe, steps: 700, decay_steps: 300, validate_every: 350}

  # A pretrained encoder, with and without BMATCH, told the cells.
  minilm:
    encodings: [T0-M1-TPE-BMATCH-E0, T0-M1-TPE-B0-E0]
    seeds: *seeds
    data:
      <<: *data
      validation: {dataset: wikisql, split: dev, n: 100}
      test:
        wikisql: {dataset: wikisql, split: test, n: 800}
    model:
      backbone: sentence-transformers/all-MiniLM-L6-v2
      answer: select
      dropout: 0
      bias_scale: 300
      max_tokens: 131072
      overflow: error
    recipe:
      <<: *recipe
      cut_to_rows: [2, 3, 4]
      steps: 1200
      batch_size: 8
      learning_rate: 3.0e-4
      warmup_steps: 25
      decay_steps: 600
      validate_every: 300

  # One of the runs of `answers` goes on with WikiTableQuestions, whose tables must not be cut.
  wtq:
    encodings: *best
    init_from: answers
    data:
      train: {dataset: wtq, split: train}
      validation: {dataset: wtq, split: dev, n: 500}
      test:
        wtq: {dataset: wtq, split: test}
    model: *model
    recipe:
      <<: *recipe
      supervision: answers
      cut_to_rows: null
      steps: 750
      batch_size: 16
      learning_rate: 2.0e-3
      warmup_steps: 30
      decay_steps: 500
      validate_every: 250
    metrics: [wtq, multiset]
