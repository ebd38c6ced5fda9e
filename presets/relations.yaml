# yaml-language-server: $schema=../workflow/config.schema.json
# Does BMATCH generalise on the paper's own task? Tiny models from scratch learn from the answers alone.
# results/reference/relations/ holds what it found, and says how to add the authors' test files.
name: relations
title: Relations that generalise, scaled down
device: cpu
execution: {threads: 1}
analysis: {terms: main}

experiments:
  # BMATCH beside the paper's two levels of B, and without each of its parts in turn.
  biases:
    encodings:
      T: T0
      M: M1
      PE: CPE
      B: [B0, B1, BMATCH, BNOWORDS, BNONUMBERS, BNOORDER, BNOOFFSETS, BNOBALANCE]
      E: E0
    seeds: &seeds [0, 1, 2, 3, 4]
    data: &data
      curriculum:
        - {steps: 1100, train: &tiny {synthetic: train, rows: [2, 3, 4], columns: [2, 3, 4]}}
        - {steps: 200, train: &small {synthetic: train, rows: [3, 4, 5, 6], columns: [3, 4, 5, 6]}}
      train: {synthetic: train}
      validation: {synthetic: validation, n: 500}
      test: &test
        in_domain: {synthetic: in_domain, n: 400}
        structure: {synthetic: structure, n: 400}
        consistency: {synthetic: consistency, n: 400}
        compositional: {synthetic: compositional, n: 400}
        decoys: {synthetic: decoys, n: 200}
        rows_16: {synthetic: in_domain, rows: [16], n: 200}
        rows_32: {synthetic: in_domain, rows: [32], n: 200}
        rows_64: {synthetic: in_domain, rows: [64], n: 100}
        rows_128: {synthetic: in_domain, rows: [128], n: 100}
    model: &model
      answer: select
      scratch: {width: 64, heads: 8, encoder_layers: 4, feed_forward: 128, init: normal}
      bias_scale: 10
      max_tokens: 2048
      overflow: error
    recipe: &recipe
      steps: 1500
      batch_size: 32
      learning_rate: 6.0e-3
      warmup_steps: 50
      decay_steps: 500
      adam_beta2: 0.98
      label_smoothing: 0
      validate_every: 500
      validation_beams: 1
      patience: null

  # The same data and steps, for models that write their answer.
  generating:
    encodings: {T: T0, M: M1, PE: CPE, B: [B0, B1, BMATCH], E: E0}
    seeds: *seeds
    data: *data
    model:
      <<: *model
      answer: generate
      scratch: {width: 64, heads: 4, encoder_layers: 3, decoder_layers: 1, feed_forward: 128}
      max_answer_tokens: 260
    recipe: {<<: *recipe, learning_rate: 3.0e-3}
    decoding: {beams: 1}

  # More steps, and one token for all numbers of several digits, which B0 and B1 could not read.
  longer:
    encodings: &best [T0-M1-CPE-BMATCH-E0]
    seeds: *seeds
    data:
      <<: *data
      curriculum: [{steps: 1200, train: *tiny}, {steps: 500, train: *small}]
      validation: &validation {synthetic: validation, n: 1000}
      test: &also_tall_decoys
        <<: *test
        decoys_32: {synthetic: decoys, rows: [32], n: 200}
        decoys_128: {synthetic: decoys, rows: [128], n: 100}
    model: &by_relations {<<: *model, tokenizer: frequent-words}
    recipe: {<<: *recipe, steps: 3500, decay_steps: 1800}

  # Not the paper's data: those runs go on with tables of few values, which often repeat.
  few_values:
    encodings: *best
    seeds: *seeds
    init_from: longer
    data:
      train: {<<: *small, values: 30}
      validation: {<<: *validation, values: 30}
      test: *also_tall_decoys
    model: *by_relations
    recipe: {<<: *recipe, steps: 1000, learning_rate: 3.0e-3, decay_steps: 800}
