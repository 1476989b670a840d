- id: solpi-check
  name: solpi check
  description: Validate pipeline files and run their tests.
  entry: solpi check
  language: python
  files: (^|/)solpi\.yaml$
