# Stops SSRF and nothing more: every public host is allowed, on any port, and no internal address is.
version: 1
roles:
  default:
    allow:
      - "*:1-65535"
tests:
  - {url: "https://example.com/", expect: allow}
  - {url: "http://10.0.0.1/", expect: deny, reason: reserved_address}
  - {url: "http://intranet.example.com/", resolve: [192.168.0.10], expect: deny, reason: reserved_address}
