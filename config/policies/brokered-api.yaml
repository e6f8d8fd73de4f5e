# Code that may read invoices and clone one repository with our keys, and never sees them.
# The proxy reads PAY_TOKEN and GIT_TOKEN from its own environment.
version: 1
roles:
  default:
    allow:
      - host: api.pay.example
        ports: [443]
        methods: [GET]
        paths: [/v1/invoices, "/v1/invoices/*"]
        query: [limit, cursor]
        allow_headers: [Accept]
        limits: {request_bytes: 0, response_bytes: 5MB, requests_per_second: 20}
        inject: {header: Authorization, value: "Bearer {secret}", secret: {env: PAY_TOKEN}}

      # Fetching needs these two requests. Pushing needs git-receive-pack, which is left out.
      - host: git.example.com
        ports: [443]
        methods: [GET]
        paths: [/finance/ledger.git/info/refs]
        query: [service]
        inject: &git {basic_user: reader, secret: {env: GIT_TOKEN}}
      - host: git.example.com
        ports: [443]
        methods: [POST]
        paths: [/finance/ledger.git/git-upload-pack]
        query: []
        inject: *git
tests:
  - {url: "https://api.pay.example/v1/invoices/42", expect: allow}
  - {url: "https://api.pay.example/v1/invoices?limit=10", expect: allow}
  - {url: "https://api.pay.example/v1/invoices", method: POST, expect: deny, reason: method_not_allowed}
  - {url: "https://api.pay.example/v1/invoices/../refunds", expect: deny, reason: path_not_allowed}
  - {url: "https://api.pay.example/v1/invoices?note=data", expect: deny, reason: query_not_allowed}
  - {url: "https://git.example.com/finance/ledger.git/git-upload-pack", method: POST, expect: allow}
  - {url: "https://git.example.com/finance/ledger.git/git-receive-pack", method: POST, expect: deny}
