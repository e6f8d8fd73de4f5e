apiVersion: 1
providers:
  - {name: Sallyport, type: file, options: {path: /etc/grafana/dashboards}}
