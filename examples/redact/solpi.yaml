# A stage in a local file. Try: solpi check --trust
version: 1
extends: default
stages:
  - use: ./redact.py:Redact
    with:
      patterns: ['ghp_\w{20,}', '(?<=PASSWORD=)\S+']
tests:
  - name: a password never reaches the model
    given: {command: env, output: DB_PASSWORD=hunter2}
    expect: {contains: "DB_PASSWORD=[solpi: secret withheld]", not_contains: hunter2}
