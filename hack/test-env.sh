#!/usr/bin/env bash
# Installs the programs that the tests run, then runs a command that is told where they are.
#
#   hack/test-env.sh                    install only; a plain "go test" then finds them
#   hack/test-env.sh go test ./test/...
#
# A variable that is already set is kept, and that program is not installed.
set -euo pipefail
tool=$(dirname "$0")/tool.sh

# What may have to be installed by hand comes before what takes long.
"$tool" shell >/dev/null
ENTREGA_TEST_PGBOUNCER_DIR=${ENTREGA_TEST_PGBOUNCER_DIR:-$("$tool" pgbouncer)}
ENTREGA_TEST_CHROMIUM_DIR=${ENTREGA_TEST_CHROMIUM_DIR:-$("$tool" chromium)}
ENTREGA_TEST_RABBITMQ_DIR=${ENTREGA_TEST_RABBITMQ_DIR:-$("$tool" rabbitmq)}
ENTREGA_TEST_MOTO_DIR=${ENTREGA_TEST_MOTO_DIR:-$("$tool" moto)}
KUBEBUILDER_ASSETS=${KUBEBUILDER_ASSETS:-$("$tool" kubernetes)}
ENTREGA_TEST_HELM_DIR=${ENTREGA_TEST_HELM_DIR:-$("$tool" helm)}
ENTREGA_TEST_PROMTOOL_DIR=${ENTREGA_TEST_PROMTOOL_DIR:-$("$tool" promtool)}
ENTREGA_TEST_SEAWEEDFS_DIR=${ENTREGA_TEST_SEAWEEDFS_DIR:-$("$tool" seaweedfs)}
ENTREGA_TEST_POSTGRES_DIR=${ENTREGA_TEST_POSTGRES_DIR:-$("$tool" postgres)}
export KUBEBUILDER_ASSETS ENTREGA_TEST_{POSTGRES,HELM,PROMTOOL,PGBOUNCER,CHROMIUM,RABBITMQ,SEAWEEDFS,MOTO}_DIR

exec "$@"
