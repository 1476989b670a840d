# Clear all but 3 results above 100k tokens.
stages: [{use: mask, with: {last: 3, above: 100000}}]
