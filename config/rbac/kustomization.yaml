apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
  - operator.yaml
  - dispatcher.yaml
  - bindings.yaml
  - users.yaml
