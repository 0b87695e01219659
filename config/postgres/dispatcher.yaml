apiVersion: apps/v1
kind: Deployment
metadata:
  name: entrega-dispatcher
  namespace: entrega-system
spec:
  replicas: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: entrega
              app.kubernetes.io/component: dispatcher
      volumes:
        - {name: data, $patch: delete}
      containers:
        - name: dispatcher
          env:
            - name: ENTREGA_DATABASE
              valueFrom:
                secretKeyRef: {name: entrega-database, key: url}
          # The Service needs a moment to stop sending publishers to a pod that is ending.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {mountPath: /var/lib/entrega, $patch: delete}
