apiVersion: v1
kind: Namespace
metadata:
  name: sallyport
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# For the workloads. The baseline standard forbids hostNetwork, which NetworkPolicy does not hold.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    sallyport-client: "true"
    pod-security.kubernetes.io/enforce: baseline
