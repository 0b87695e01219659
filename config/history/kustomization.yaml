# Delivery records in kubectl. Delivery and REST work without this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - service.yaml
patches:
  - target: {kind: Deployment, name: entrega-operator}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --history-cert-secret=entrega-history-cert}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--history-bind-address=:10250"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: history, containerPort: 10250}}
  # A first pod waits for the operator to make the Secret. An optional volume would be filled a minute later.
  - target: {kind: Deployment, name: entrega-dispatcher}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --history-cert-dir=/etc/entrega/history}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: history, containerPort: 10250}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: history-cert, mountPath: /etc/entrega/history, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: history-cert, secret: {secretName: entrega-history-cert}}
