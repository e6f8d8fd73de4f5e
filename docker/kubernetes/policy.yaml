# Running pods pick up an applied edit once the kubelet has synced it, in a minute or two.
version: 1
roles:
  default:
    allow: [example.com]
tests:
  - {url: "https://example.com/", expect: allow}
