# yaml-language-server: $schema=workflow/config.schema.json
# The paper's study: 514 runs of bart-base, which need GPUs. `tabenc plan` estimates its cost, and
# docs/configuration.md lists every key. Results go to results/paper/.
title: Structural encodings for table question answering

device: gpu
execution:
  # Each model is 0.56 GB. Name the encodings to keep, or write none. A test set that is added
  # later needs the weights.
  keep_weights: all

analysis:
  terms: two_way  # main effects and all two-way interactions

# The public data sets are downloaded once. To use a copy that you have, name it:
# wikisql: data/data.tar.bz2
# wtq: data/WikiTableQuestions-1.0.2-compact.zip

experiments:
  synthetic:
    encodings: all  # or names, or levels and filters: {M: [M0, M1], exclude: [T1-CPE]}
    # The paper has one seed. That is enough for its ANOVA, at half the cost, but leaves several
    # verdicts undecided, and gives Table 7's six encodings no interval.
    seeds: &seeds [0, 1]
    data:
      train: {synthetic: train}  # a stream with no end
      validation: {synthetic: validation, n: 1000}
      test:
        in_domain: {synthetic: in_domain, n: 2000}
        structure: {synthetic: structure, n: 2000}
        consistency: {synthetic: consistency, n: 2000}
        compositional: {synthetic: compositional, n: 2000}
        mixability: {synthetic: mixability, n: 2000}
        decoys: {synthetic: decoys, n: 2000}  # not the paper's: look-ups that need the condition's column
    model: {backbone: facebook/bart-base, max_tokens: 512}
    recipe: &synthetic_recipe
      steps: 200000
      batch_size: 8
      learning_rate: 3.0e-5
      weight_decay: 0.01
      label_smoothing: 0.1
      validate_every: 5000
      patience: 15

  wikisql:
    encodings: all
    seeds: *seeds
    data: &wikisql
      train: {dataset: wikisql, split: train}
      validation: {dataset: wikisql, split: dev, n: 1000}
      test:
        wikisql: {dataset: wikisql, split: test}
    model: &real_model {backbone: facebook/bart-base, max_tokens: 1024}
    recipe: &real_recipe
      steps: 20000
      batch_size: 24
      learning_rate: 3.0e-5
      warmup_steps: 1000
      weight_decay: 0.01
      label_smoothing: 0.1
      validate_every: 1000
      patience: null

  # Section 5.5: train on tables in which each cell is determined by the cell on its left (S = 1),
  # and test on tables in which that holds less and less often.
  mixability:
    encodings: [TAPAS, T0-M1-TPE-B0-E1]
    seeds: [0, 1, 2, 3, 4]  # with fewer, two encodings show only a vast gain
    data:
      train: {synthetic: train, templates: [equals], similarity: 1}
      validation: {synthetic: validation, templates: [equals], similarity: 1, n: 1000}
      test:
        S1.0: &every_size
          synthetic: mixability
          templates: [equals]
          rows: &sizes [4, 5, 6, 7, 8, 9, 10, 11, 12]
          columns: *sizes
          n: 4050
          similarity: 1
        S0.8: {<<: *every_size, similarity: 0.8}
        S0.6: {<<: *every_size, similarity: 0.6}
        S0.4: {<<: *every_size, similarity: 0.4}
        S0.2: {<<: *every_size, similarity: 0.2}
        S0.0: {<<: *every_size, similarity: 0}
        decoys: {synthetic: decoys, templates: [equals], similarity: 1, n: 2000}
    model: {backbone: facebook/bart-base, max_tokens: 512}
    recipe: *synthetic_recipe

  # Table 7: three published models with and without M1, after SQL execution as pre-training.
  table7_wikisql:
    encodings: &table7
      - T0-M0-TPE-B0-E1
      - T0-M1-TPE-B0-E1
      - T1-M0-TPE-B0-E0
      - T1-M1-TPE-B0-E0
      - T0-M0-TPE-B1-E0
      - T0-M1-TPE-B1-E0
    seeds: *seeds
    init_from: synthetic
    data:
      <<: *wikisql
      test:
        wikisql: {dataset: wikisql, split: test}
        rows_shuffled: {dataset: wikisql, split: test, shuffle: rows}
        columns_shuffled: {dataset: wikisql, split: test, shuffle: columns}
    model: *real_model
    recipe: *real_recipe

  table7_wtq:
    encodings: *table7
    seeds: *seeds
    init_from: synthetic
    data:
      train: {dataset: wtq, split: train}
      validation: {dataset: wtq, split: dev, n: 1000}
      test:
        wtq: {dataset: wtq, split: test}
        rows_shuffled: {dataset: wtq, split: test, shuffle: rows}
        columns_shuffled: {dataset: wtq, split: test, shuffle: columns}
    model: *real_model
    recipe: *real_recipe
    metrics: [wtq, multiset]
