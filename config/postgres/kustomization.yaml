# Three dispatchers on PostgreSQL. Create the Secret that holds its URL:
#   kubectl -n entrega-system create secret generic entrega-database --from-literal=url=postgres://...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
  - disruption-budget.yaml
patches:
  - path: dispatcher.yaml
  - target: {kind: Deployment, name: entrega-dispatcher}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --database=/var/lib/entrega/entrega.db}
      - {op: remove, path: /spec/template/spec/containers/0/args/1}
  - patch: |-
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: entrega-data, namespace: entrega-system}
