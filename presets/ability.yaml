# yaml-language-server: $schema=../workflow/config.schema.json
# Does structure buy speed or ability? A scaled-down study for two CPU cores: tiny models from scratch
# learn look-ups with decoys and shuffled columns, until they converge. results/reference/ability/
# holds its plan of analysis and its runs.
title: Speed or ability, scaled down
device: cpu
execution: {threads: 1}
analysis: {terms: [M, PE, E, "M:PE", "M:E", "PE:E"], threshold: 90}

experiments:
  lookups:
    encodings: {T: T0, M: [M0, M1, M3], PE: [TPE, CPE], B: B0, E: [E0, E1]}
    seeds: [0, 1, 2, 3, 4]
    data:
      train: &tables {synthetic: train, decoys: true, rows: [3, 4], columns: [3, 4], values: 20}
      # The first lesson teaches which cell a condition names, and the second what shares its row.
      # Without them, a model with no mask guesses the row for thousands of steps.
      curriculum:
        - steps: 500
          train: &plain {synthetic: train, rows: [3], columns: [1], values: 20, templates: [where1]}
        - steps: 1200
          train: {<<: *plain, rows: [2, 3], columns: [2], templates: [select, where1, where1, in]}
      validation: {<<: *tables, synthetic: validation, n: 300}
      test:
        decoys: {<<: *tables, synthetic: decoys, n: 500}
        rows_6: &larger {<<: *tables, synthetic: structure, n: 400, rows: [6], templates: [equals]}
        rows_12: {<<: *larger, rows: [12]}
        columns_6: {<<: *larger, rows: [4], columns: [6]}
        # With so few values, many rows match. Its shorter answers show what the repeats alone cost.
        longer_answers: {<<: *larger, n: 600, values: 5, templates: [in]}
    model:
      scratch: {width: 64, heads: 4, encoder_layers: 3, decoder_layers: 1, feed_forward: 64}
      max_answer_tokens: 24
    recipe:
      steps: 8000
      stop_at: 100
      patience: null  # a run can stall for long, and then learn
      batch_size: 32
      learning_rate: 1.0e-3  # at 3.0e-3, a model with no mask is far slower to find a shuffled column
      warmup_steps: 50
      decay_steps: 3000
      adam_beta2: 0.98
      label_smoothing: 0
      validate_every: 100
      validation_beams: 1
      log_every: 100
    decoding: {beams: 1}
