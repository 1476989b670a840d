# No stages: the baseline. Only the hard limits apply.
version: 1
stages: []
