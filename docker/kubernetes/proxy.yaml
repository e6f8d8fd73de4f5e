apiVersion: apps/v1
kind: Deployment
metadata: {name: sallyport, namespace: sallyport}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sallyport}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sallyport}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9810"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # More than the drain's delay and time together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        # Root owns a Secret's files. This gives them to the proxy's group, so that others need no access.
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sallyport}
      containers:
        - name: proxy
          image: sallyport
          args:
            - serve
            - --policy=/etc/sallyport
            - --watch
            - --listen=0.0.0.0:4750
            - --admin=0.0.0.0:9810
            - --workers=2
            - --drain-delay=5s
            - --drain-time=30s
            # For inspected rules, once the Secret inspection-ca exists:
            # - --inspect-ca=/run/inspection-ca
          ports:
            - {name: proxy, containerPort: 4750}
            - {name: admin, containerPort: 9810}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath: such a mount is never updated.
            - {name: policy, mountPath: /etc/sallyport, readOnly: true}
            - {name: inspection-ca, mountPath: /run/inspection-ca, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: policy}
        - name: inspection-ca
          # The default mode, 0644, would let every user read the key, and the proxy refuses such a key.
          secret: {secretName: inspection-ca, optional: true, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata: {name: sallyport, namespace: sallyport}
spec:
  selector: {app.kubernetes.io/name: sallyport}
  ports:
    - {name: proxy, port: 4750, targetPort: proxy}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sallyport, namespace: sallyport}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sallyport}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Each pod that goes cuts its long tunnels.
    scaleDown: {stabilizationWindowSeconds: 900}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sallyport, namespace: sallyport}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sallyport}
