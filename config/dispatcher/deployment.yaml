apiVersion: apps/v1
kind: Deployment
metadata:
  name: entrega-dispatcher
  namespace: entrega-system
  labels:
    app.kubernetes.io/name: entrega
    app.kubernetes.io/component: dispatcher
spec:
  replicas: 1
  # A SQLite file has one dispatcher at a time.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: entrega
      app.kubernetes.io/component: dispatcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: entrega
        app.kubernetes.io/component: dispatcher
    spec:
      serviceAccountName: entrega-dispatcher
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # Requests in flight get 25 s to finish.
      terminationGracePeriodSeconds: 40
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: entrega-data}
      containers:
        - name: dispatcher
          image: entrega:v0.0.0-dev
          args:
            - dispatcher
            - --database=/var/lib/entrega/entrega.db
          env:
            - name: ENTREGA_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - {name: rest, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 8082}
          volumeMounts:
            - {name: data, mountPath: /var/lib/entrega}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
