# Edits take effect within seconds.
version: 1
roles:
  default:
    allow: [example.com]
tests:
  - {url: "https://example.com/", expect: allow}
