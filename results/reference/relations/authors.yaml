# Adds the paper's own test sets to presets/relations.yaml. authors_sets.py writes their files.
experiments:
  biases: &with_the_authors_sets
    data:
      test:
        authors_in_domain: authors/in_domain.jsonl
        authors_structure: authors/structure.jsonl
        authors_consistency: authors/consistency.jsonl
        authors_compositional: authors/compositional.jsonl
  generating: *with_the_authors_sets
  longer: *with_the_authors_sets
  few_values: *with_the_authors_sets
