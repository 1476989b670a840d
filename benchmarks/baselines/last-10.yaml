# Mask all but the last 10 results.
stages: [mask]
