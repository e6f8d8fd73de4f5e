# A service that reads whatever page a model asks for, and talks to one model API.
# Pages are inspected, so start the proxy with --inspect-ca and make the service trust that CA.
version: 1
deny: [paste.example.com]
roles:
  summariser:
    source_addresses: [127.0.0.1]   # Or token_sha256, from `sallyport token`.
    allow:
      - host: "*"
        methods: [GET, HEAD]
        redirects: follow
        content_types: ["text/*", application/xhtml+xml, application/json, application/pdf]
        limits: {request_bytes: 0, response_bytes: 2MB, decoded_bytes: 2MB, total_time: 30s}
      - host: llm.example.com       # Named, so the service's own key reaches it.
        ports: [443]
tests:
  - {role: summariser, url: "https://news.example.org/story", expect: allow}
  - {role: summariser, url: "https://news.example.org/story", method: POST, expect: deny, reason: method_not_allowed}
  - {role: summariser, url: "https://llm.example.com/v1/messages", method: POST, expect: allow}
  - {role: summariser, url: "https://paste.example.com/", expect: deny, reason: host_denied}
  - {role: summariser, url: "http://10.0.0.1/", expect: deny, reason: reserved_address}
