version: 1
catalogue: catalogue
queue: {running: 1, waiting: 10}
retention: {inputs: 3650d, results: 3650d, records: 3650d}

principals:
  analyst:
    tenant: acme
    profiles: [notes@1]
    token_sha256: ["3c521e59c6611b3f7589c4586248508cd53c71bfd67b09e36b62a4e861c9484e"]
    budget: {jobs: 100, cpu_time: 1h, period: 3650d}
  reviewer:
    tenant: acme
    token_sha256: ["a1b2d6eaa33214991fa1703cc9e68b0386a6b8789a06e02b59504238d3eab91e"]

inputs:
  names: {path: names.csv, tenant: acme, classification: internal, readers: [analyst], recipients: [reviewer]}

profiles:
  notes@1:
    classification: internal
    environment: system
    limits: {cpu_time: 1m}
    retry: {attempts: 2}
    recipients: [reviewer]
    link_time: 3650d
    inputs:
      names: {columns: {name: text}}
    result:
      notes.csv: {max_rows: 5, columns: {name: text}}
