apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-proxy, namespace: agents}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: sallyport}
          podSelector:
            matchLabels: {app.kubernetes.io/name: sallyport}
      ports:
        - {protocol: TCP, port: 4750}
---
# Lets workloads find the proxy by name, and so lets data out in DNS queries. To close that, remove this
# policy and put the Service's cluster IP in HTTP_PROXY.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cluster-dns, namespace: agents}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: clients-and-monitoring, namespace: sallyport}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sallyport}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sallyport-client: "true"}
      ports:
        - {protocol: TCP, port: 4750}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {protocol: TCP, port: 9810}
