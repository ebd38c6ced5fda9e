# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study of a language model for two CPU cores: SmolLM2-135M, which it downloads,
# learns look-ups with decoys through adapters. results/reference/llm/ holds what it found.
title: A mask, a bias and a bidirectional input on SmolLM2-135M, scaled down
device: auto
execution: {threads: 1}
analysis: {terms: [M, B, prefix, "M:prefix", "B:prefix"], threshold: 80, margin: 5}

experiments:
  # Two columns hold the same values, so only the query tells which column and which value are meant.
  every_row:
    # The first, with a causal input, is the stock model's.
    encodings: [TCSV-M0-TPE-B0-E0, TCSV-M0-TPE-BMATCH-E0, TCSV-M3-TPE-B0-E0]
    sweep: {model.prefix: [causal, bidirectional]}
    seeds: [0, 1, 2]
    data:
      train: &tables {synthetic: train, rows: [3], columns: [4], values: 100, templates: [equals], decoys: every_row}
      curriculum:
        - {steps: 200, train: {synthetic: train, rows: [1, 2], columns: [2, 3, 4], values: 100, templates: [select]}}
        - {steps: 400, train: {<<: *tables, rows: [2], columns: [3, 4]}}
      validation: {<<: *tables, synthetic: validation, n: 100}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 200}
        taller: {<<: *tables, synthetic: structure, rows: [8], n: 100}
        wider: {<<: *tables, synthetic: structure, columns: [6], n: 100}
        no_decoys: {<<: *tables, synthetic: in_domain, decoys: false, n: 100}
    model:
      backbone: HuggingFaceTB/SmolLM2-135M
      lora: {rank: 8, layers: [q_proj, k_proj, v_proj, o_proj]}
      bias_scale: 30
      max_answer_tokens: 12
    recipe:
      steps: 1600
      stop_at: 97
      patience: null
      batch_size: 4
      learning_rate: 1.0e-3
      warmup_steps: 10
      decay_steps: 800
      label_smoothing: 0
      validate_every: 100
      validation_beams: 1
      log_every: 20
    decoding: {beams: 1}
