# yaml-language-server: $schema=../workflow/config.schema.json
# A scaled-down study of bart-base on a CPU: it learns look-ups in small synthetic tables, and
# WikiSQL from 1,000 questions. results/reference/real/ holds what it found.
# It downloads both. To use an archive that you have, add `--config wikisql=PATH`.
title: bart-base on look-ups and WikiSQL, scaled down
device: auto
execution: {threads: 1}
analysis: {terms: main}

experiments:
  synthetic:
    encodings: &encodings [TAPAS, T0-M1-TPE-B0-E1]  # they differ in the mask alone
    data:
      train: &tables {synthetic: train, rows: [3, 4], columns: [3, 4], templates: [equals, in]}
      validation: {<<: *tables, synthetic: validation, n: 150}
      test:
        in_domain: {<<: *tables, synthetic: in_domain, n: 300}
        decoys: {<<: *tables, synthetic: decoys, n: 300, rows: [4], columns: [4]}
        structure: {<<: *tables, synthetic: structure, n: 150, rows: [5, 6], columns: [5, 6]}
    model: {backbone: facebook/bart-base, max_answer_tokens: 32}
    recipe: &recipe
      steps: 2000
      batch_size: 4
      learning_rate: 1.0e-4
      warmup_steps: 50
      validate_every: 200
      validation_beams: 1
      patience: null
      log_every: 50
    decoding: {beams: 1}

  lookups:  # made-up questions on the tables of WikiSQL's training questions
    encodings: *encodings
    data:
      train: {dataset: wikisql, split: train, n: 1000, lookups: 12000}
      validation: &validation {dataset: wikisql, split: dev, n: 200}
      test: &test
        wikisql: {dataset: wikisql, split: test, n: 600}
    model: &model {backbone: facebook/bart-base, max_tokens: 1024, max_answer_tokens: 32}
    recipe: {<<: *recipe, steps: 1400, batch_size: 8, decay_steps: 400, validate_every: 350}
    decoding: {beams: 1}

  wikisql:
    encodings: *encodings
    init_from: lookups
    data:
      train: {dataset: wikisql, split: train, n: 1000}
      validation: *validation
      test: *test
    model: *model
    recipe: {<<: *recipe, steps: 500, learning_rate: 5.0e-5, validate_every: 125}
    decoding: {beams: 1}
