# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study for a laptop, with no download. Tiny models from scratch select cells in tiny
# tables. Which encoding finds them in taller ones? Its numbers say little about bart-base.
title: Quick study
device: cpu
execution: {threads: 1}
analysis: {terms: main, threshold: 90}

experiments:
  synthetic:
    encodings:
      - TAPAS
      - TAPEX
      - MATE
      - TableFormer
      - T0-M1-TPE-B0-E1  # TAPAS with the paper's mask
      - T0-M1-TPE-B1-E1  # and its bias
      - T0-M1-CPE-B1-E0  # TableFormer with that mask
      - T0-M1-CPE-BMATCH-E0
    seeds: [0, 1, 2, 3]
    data:
      # A wrong column holds the same values as the condition's column. With four columns or more,
      # as in the tests, a model must then read the query's value and the names of both columns.
      train: &tables {synthetic: train, rows: [3, 4], columns: [3, 4], templates: [equals, in, limit], decoys: every_row}
      validation: {<<: *tables, synthetic: validation, n: 200}
      test:
        taller: {<<: *tables, synthetic: structure, rows: [16], columns: [4], n: 300}
        wider: {<<: *tables, synthetic: structure, columns: [8], n: 300}
        in_domain: &lookups {<<: *tables, synthetic: decoys, columns: [4], n: 300}  # with no LIMIT
        rows_shuffled: {<<: *lookups, shuffle: rows}
    model:
      answer: select
      scratch: {width: 64, heads: 8, encoder_layers: 3, feed_forward: 64}
      bias_scale: 30
    recipe:
      steps: 600
      batch_size: 32
      learning_rate: 3.0e-3
      warmup_steps: 50
      decay_steps: 200
      adam_beta2: 0.98
      label_smoothing: 0
      validate_every: 100
      log_every: 50
