version: v1
services:
  - name: billing
    project: payments
    action: enforce
    allowed_domains:
      - api.pay.example
      - "*.files.example.com"
      - paste.example.com
      - 10.0.0.5
    mitm_domains:
      - domain: api.pay.example
        add_headers:
          Authorization: Bearer not-for-print
    allowed_external_proxies:
      - proxy.example.net
  - name: Web Hooks
    project: platform
    action: open
  - name: crawler
    action: report
    allowed_domains:
default:
  action: enforce
  allowed_domains:
    - status.example.com
global_allow_list:
  - time.example.org
global_deny_list:
  - paste.example.com
  - public.files.example.com
