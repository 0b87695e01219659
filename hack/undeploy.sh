#!/usr/bin/env bash
# Removes the programs. The CRDs, their objects, the volume and its namespace stay.
set -euo pipefail
remove() { "${KUBECTL:-kubectl}" delete --selector app.kubernetes.io/name=entrega "$@"; }

# An APIService without its server stalls the deletion of every namespace, so it goes first.
remove apiservices
remove --namespace entrega-system deployments,poddisruptionbudgets,services,serviceaccounts,roles
remove --all-namespaces rolebindings
remove clusterrolebindings,clusterroles
remove validatingadmissionpolicybindings,validatingadmissionpolicies
