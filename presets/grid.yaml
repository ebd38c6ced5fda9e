# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study of all 120 encodings for two CPU cores: tiny models from scratch, on tiny
# tables, with no download. results/reference/grid/ holds what it found.
# Most runs are still improving at the last step, so it shows which encodings learn sooner.
title: All 120 encodings, scaled down
device: cpu
execution: {threads: 1}
analysis: {terms: two_way, threshold: 80}

experiments:
  synthetic:
    encodings: all
    seeds: [0, 1, 2]
    data:
      train: &tables
        synthetic: train
        rows: [3, 4]
        columns: [3, 4]
        # With 100 values, or with `!=`, two conditions and subqueries as well, T0-M1-TPE-B0-E1
        # stays under 60% of the validation set in these steps. On this task it passes 90%.
        values: 20
        # Shuffled column names are too hard for this many steps: with them, the encodings with M0
        # or M3 that were tested stay near 20%.
        shuffle_header: false
        templates: [select, limit, equals, equals, in, in]  # two in three have a condition
      # A model learns sooner to look a value up if it is first trained on smaller tables.
      curriculum:
        - {steps: 400, train: {<<: *tables, rows: [2, 3], columns: [2, 3]}}
      validation: {<<: *tables, synthetic: validation, n: 300}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 500}
        structure: {<<: *tables, synthetic: structure, n: 300, rows: [5, 6]}  # more columns would have unseen names
        consistency: {<<: *tables, synthetic: consistency, n: 300}
        compositional:
          {<<: *tables, synthetic: compositional, n: 300, templates: [in_limit, in_limit, in_limit, limit]}
        mixability: {<<: *tables, synthetic: mixability, n: 300}
        rows_shuffled: {<<: *tables, synthetic: in_domain, n: 500, shuffle: rows}
    model:
      scratch: {width: 64, heads: 4, encoder_layers: 3, decoder_layers: 1, feed_forward: 64}
      max_answer_tokens: 16
    recipe:
      steps: 1200
      batch_size: 32
      learning_rate: 3.0e-3
      warmup_steps: 50
      decay_steps: 360
      adam_beta2: 0.98
      label_smoothing: 0
      validate_every: 300
      validation_beams: 1
      log_every: 100
