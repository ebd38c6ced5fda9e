# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study of a language model for two CPU cores: SmolLM2-135M, which it downloads,
# learns look-ups in small tables through adapters. results/reference/llm/ holds what it found.
# The input is causal throughout, so TMD-M0-TPE-B0-E0 is the stock model's encoding.
# That handicaps M3: a cell then sees neither the header nor the cells to its right.
title: Formats, masks and positions on SmolLM2-135M, scaled down
device: auto
execution: {threads: 1}
analysis: {terms: two_way, threshold: 80}

experiments:
  lookups:
    encodings: {T: [TMD, TCSV], M: [M0, M3], PE: [TPE, RPE], B: B0, E: E0}
    seeds: [0, 1]
    data:
      train: &tables {synthetic: train, rows: [4], columns: [3], values: 100, templates: [equals]}
      validation: {<<: *tables, synthetic: validation, n: 60}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 150}
        larger: {<<: *tables, synthetic: structure, n: 100, rows: [8], columns: [4]}
        rows_shuffled: {<<: *tables, synthetic: in_domain, n: 150, shuffle: rows}
    model:
      backbone: HuggingFaceTB/SmolLM2-135M
      prefix: causal
      lora: {rank: 8}
      max_answer_tokens: 16
    recipe:
      steps: 200
      batch_size: 4
      learning_rate: 1.0e-3
      warmup_steps: 10
      decay_steps: 60
      label_smoothing: 0
      validate_every: 50
      validation_beams: 1
      log_every: 10
    decoding: {beams: 1}
