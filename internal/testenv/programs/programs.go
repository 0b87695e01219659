// Package programs finds the programs that tests run. hack/test-env.sh installs them.
package programs

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Kubernetes returns the path of etcd, kube-apiserver, kube-controller-manager or kubectl.
func Kubernetes(name string) (string, error) {
	// The benchmark has a newer etcd than the tests need.
	if variable := "ENTREGA_TEST_ETCD_DIR"; name == "etcd" && os.Getenv(variable) != "" {
		return find("etcd", variable, name)
	}
	return find("kubernetes", "KUBEBUILDER_ASSETS", name)
}

// Postgres returns the path of one of PostgreSQL's programs, such as initdb.
func Postgres(name string) (string, error) {
	return find("postgres", "ENTREGA_TEST_POSTGRES_DIR", name)
}

// PostgresClient returns the path of pg_dump or psql, which some systems keep apart from the server's programs.
func PostgresClient(name string) (string, error) {
	if path, err := Postgres(name); err == nil {
		return path, nil
	}
	return exec.LookPath(name)
}

// PgBouncer returns the path of pgbouncer.
func PgBouncer() (string, error) {
	return find("pgbouncer", "ENTREGA_TEST_PGBOUNCER_DIR", "pgbouncer")
}

// Helm returns the path of helm.
func Helm() (string, error) { return find("helm", "ENTREGA_TEST_HELM_DIR", "helm") }

// Promtool returns the path of promtool.
func Promtool() (string, error) { return find("promtool", "ENTREGA_TEST_PROMTOOL_DIR", "promtool") }

// Chromium returns the path of the browser.
func Chromium() (string, error) { return find("chromium", "ENTREGA_TEST_CHROMIUM_DIR", "chromium") }

// RabbitMQ returns the path of rabbitmq-server, or of one of Erlang's programs.
func RabbitMQ(name string) (string, error) {
	return find("rabbitmq", "ENTREGA_TEST_RABBITMQ_DIR", name)
}

// SeaweedFS returns the path of weed, which serves S3.
func SeaweedFS() (string, error) { return find("seaweedfs", "ENTREGA_TEST_SEAWEEDFS_DIR", "weed") }

// Moto returns the path of moto_server, which emulates SQS.
func Moto() (string, error) { return find("moto", "ENTREGA_TEST_MOTO_DIR", "moto_server") }

// Built returns the path of entrega or kubectl-entrega as "make build" last wrote it.
func Built(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(root, "bin", name))
	if err != nil {
		return "", fmt.Errorf(`%s is not built: run "make build": %w`, name, err)
	}
	return path, nil
}

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "hack", "tool.sh")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of Entrega", start)
}

func find(tool, variable, name string) (string, error) {
	if os.Getenv("ENTREGA_TEST_UNIT") != "" {
		return "", fmt.Errorf(`a spec of "make test-unit" may not start %s`, name)
	}
	// This is where hack/tool.sh leaves a link, on every system; os.UserCacheDir differs on macOS.
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	dir, err := filepath.Abs(cmp.Or(os.Getenv(variable), filepath.Join(cache, "entrega", "current", tool)))
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err == nil {
		var path string
		if path, err = exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(`cannot find %s: set %s to its directory, or run "hack/tool.sh %s" in a checkout of Entrega: %w`,
		name, variable, tool, err)
}
