# RBAC cannot limit a write to some Secrets, so this policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: entrega-dispatcher-secrets
  labels:
    app.kubernetes.io/name: entrega
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [secrets]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    # Any namespace matches, because a kustomization that moves Entrega does not rewrite expressions.
    - name: dispatcher
      expression: "request.userInfo.username.matches('^system:serviceaccount:[^:]+:entrega-dispatcher$')"
  validations:
    # A create has no oldObject, and a delete no object.
    - expression: >-
        [object, oldObject].all(secret, secret == null ||
        secret.type == 'Opaque' &&
        (secret.metadata.name.startsWith('rest-') && secret.metadata.?labels[?'entrega.dev/use'].orValue('') == 'endpoint' ||
        secret.metadata.name.startsWith('entrega-ledger-') && secret.metadata.?labels[?'entrega.dev/use'].orValue('') == 'ledger'))
      message: >-
        the dispatcher may write only Opaque Secrets that are named rest-* and labelled entrega.dev/use=endpoint,
        or named entrega-ledger-* and labelled entrega.dev/use=ledger
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: entrega-dispatcher-secrets
  labels:
    app.kubernetes.io/name: entrega
spec:
  policyName: entrega-dispatcher-secrets
  validationActions: [Deny]
