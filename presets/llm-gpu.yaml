# yaml-language-server: $schema=../workflow/config.schema.json
# A language model of 1.7 billion parameters on the paper's tables and queries, for a GPU with bf16.
# This preset has NOT BEEN RUN, so its recipe is a guess. First try one run with `tabenc train`.
# The stock encoding is TMD-M0-TPE-B0-E0 with prefix=causal.
title: Formats, masks and positions on SmolLM2-1.7B
device: gpu
execution: {precision: bf16, batch_tokens: 4096, gradient_checkpointing: true}

experiments:
  synthetic:
    encodings: {T: [TMD, THTML, TJSON, TCSV], M: [M0, M1, M3], PE: [TPE, RPE], B: B0, E: E0}
    sweep: {model.prefix: [causal, bidirectional]}
    seeds: [0, 1]
    data:
      train: {synthetic: train}
      validation: {synthetic: validation, n: 300}
      test:
        in_domain: {synthetic: in_domain, n: 1000}
        structure: {synthetic: structure, n: 1000}
        consistency: {synthetic: consistency, n: 1000}
        compositional: {synthetic: compositional, n: 1000}
        decoys: {synthetic: decoys, n: 1000}
        rows_shuffled: {synthetic: in_domain, n: 1000, shuffle: rows}
    model: {backbone: HuggingFaceTB/SmolLM2-1.7B, lora: {rank: 16}, max_tokens: 2048}
    recipe:
      steps: 2000
      batch_size: 16
      learning_rate: 2.0e-4
      warmup_steps: 50
      label_smoothing: 0
      validate_every: 250
      validation_beams: 1
    decoding: {beams: 1}
