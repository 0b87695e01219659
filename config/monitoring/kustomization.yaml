# Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - alerts.yaml
  - servicemonitor.yaml
configMapGenerator:
  - name: entrega-dashboard
    namespace: entrega-system
    files: [entrega.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # Grafana's sidecar loads ConfigMaps with this label.
      labels: {grafana_dashboard: "1"}
