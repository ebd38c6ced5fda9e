# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study for a laptop: tiny models from scratch, on tiny tables, with no download.
# It shows the whole workflow. Its numbers say little about bart-base.
title: Quick study
device: cpu
execution: {threads: 1}
# The runs are too few for every interaction. These are three that the paper makes claims about.
analysis: {terms: [T, M, PE, B, E, "M:PE", "M:E", "PE:E"], threshold: 80}

experiments:
  synthetic:
    # Every combination of M0, M1 or M3 with PE, B and E, which includes TAPAS, MATE and
    # TableFormer, and also M2 without a bias. A run's accuracy varies by about 10 points between
    # seeds, so a smaller set seldom gives a verdict on three claims.
    # Markers make inputs longer and training slower, so only two encodings have any.
    encodings:
      - T0-M0-CPE-B0-E0
      - T0-M0-CPE-B0-E1
      - T0-M0-CPE-B1-E0
      - T0-M0-CPE-B1-E1
      - T0-M0-TPE-B0-E0
      - T0-M0-TPE-B0-E1
      - T0-M0-TPE-B1-E0
      - T0-M0-TPE-B1-E1
      - T0-M1-CPE-B0-E0
      - T0-M1-CPE-B0-E1
      - T0-M1-CPE-B1-E0
      - T0-M1-CPE-B1-E1
      - T0-M1-TPE-B0-E0
      - T0-M1-TPE-B0-E1
      - T0-M1-TPE-B1-E0
      - T0-M1-TPE-B1-E1
      - T0-M2-CPE-B0-E0
      - T0-M2-CPE-B0-E1
      - T0-M2-TPE-B0-E0
      - T0-M2-TPE-B0-E1
      - T0-M3-CPE-B0-E0
      - T0-M3-CPE-B0-E1
      - T0-M3-CPE-B1-E0
      - T0-M3-CPE-B1-E1
      - T0-M3-TPE-B0-E0
      - T0-M3-TPE-B0-E1
      - T0-M3-TPE-B1-E0
      - T0-M3-TPE-B1-E1
      - TAPEX
      - T2-M0-TPE-B1-E1
    data:
      train: &tables
        synthetic: train
        rows: [3, 4]
        columns: [3, 4]
        values: 20
        # Shuffled column names are too hard for this many steps: with them, the encodings with M0
        # or M3 that were tested stay near 20%.
        shuffle_header: false
        templates: [select, limit, equals, equals, in, in]  # two in three have a condition
      # A model learns sooner to look a value up if it is first trained on smaller tables.
      curriculum:
        - {steps: 400, train: {<<: *tables, rows: [2, 3], columns: [2, 3]}}
      validation: {<<: *tables, synthetic: validation, n: 200}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 300}
        structure: {<<: *tables, synthetic: structure, n: 200, rows: [5, 6]}  # more columns would have unseen names
        consistency: {<<: *tables, synthetic: consistency, n: 200}
        compositional: {<<: *tables, synthetic: compositional, n: 200, templates: [limit, in_limit]}
        mixability: {<<: *tables, synthetic: mixability, n: 200}
        missing: {<<: *tables, synthetic: missing, n: 200}
        decoys: {<<: *tables, synthetic: decoys, n: 300, rows: [4]}  # of 3 rows, a guess finds 1 in 3
        rows_shuffled: {<<: *tables, synthetic: in_domain, n: 300, shuffle: rows}
    model: &model
      # With two heads or half this width, a model does no better than guessing the column in
      # these steps.
      scratch: {width: 64, heads: 4, encoder_layers: 3, decoder_layers: 1, feed_forward: 64}
      max_answer_tokens: 16
    recipe: &recipe
      steps: 1000
      batch_size: 32
      learning_rate: 3.0e-3
      warmup_steps: 50
      decay_steps: 300
      adam_beta2: 0.98
      label_smoothing: 0
      validate_every: 250
      validation_beams: 1
      log_every: 50

  mixability:
    encodings: [TAPAS, T0-M1-TPE-B0-E1]
    data:
      train: &mixed {<<: *tables, values: 40, templates: [equals], similarity: 1}
      validation: {<<: *mixed, synthetic: validation, n: 100}
      test:
        S1.0: &sizes {<<: *mixed, synthetic: mixability, n: 450, rows: [3, 4, 5]}
        S0.5: {<<: *sizes, similarity: 0.5}
        S0.0: {<<: *sizes, similarity: 0}
    model: *model
    recipe: {<<: *recipe, steps: 1500, decay_steps: 450}  # 1,000 steps are too few for these two
