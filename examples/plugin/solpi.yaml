# A stage from an installed package. Try: pip install . && solpi check
version: 1
stages:
  - use: squeeze
    when: {role: shell}
tests:
  - name: a repeated line is counted, and needs no handle
    given:
      command: ./deploy
      output: |
        waiting for the database to accept connections
        waiting for the database to accept connections
        waiting for the database to accept connections
        waiting for the database to accept connections
        done
    expect: {contains: [(x4), done], not_contains: obs_}
