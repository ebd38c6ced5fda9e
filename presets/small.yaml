# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study for one GPU: all 120 encodings, as small models from scratch, on tables of
# the paper's sizes, with no download. `budget: 60` under the experiment would halve it.
# Only one of its encodings has been run, on a CPU; see docs/performance.md.
title: Small models from scratch
device: gpu
execution:
  threads: 2       # one drives the GPU and one makes batches
  runs_per_gpu: 8  # a small model leaves most of a GPU idle
  batch_tokens: 65536  # a whole batch in one pass

experiments:
  synthetic:
    encodings: all
    data:
      # From scratch, a model learns to look a value up only if it first meets small tables.
      curriculum:
        - {steps: 1000, train: {synthetic: train, rows: [2, 3, 4], columns: [2, 3, 4]}}
      train: {synthetic: train}
      validation: {synthetic: validation, n: 500}
      test:
        in_domain: {synthetic: in_domain, n: 1000}
        structure: {synthetic: structure, n: 1000}
        consistency: {synthetic: consistency, n: 1000}
        compositional: {synthetic: compositional, n: 1000}
        mixability: {synthetic: mixability, n: 1000}
        decoys: {synthetic: decoys, n: 1000}
    model:
      scratch: {width: 128, heads: 4, encoder_layers: 3, decoder_layers: 2}
      max_answer_tokens: 32
    recipe:
      steps: 3000
      batch_size: 128
      learning_rate: 1.0e-3
      warmup_steps: 200
      label_smoothing: 0
      validate_every: 250
      validation_beams: 1
