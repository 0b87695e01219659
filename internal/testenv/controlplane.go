// Package testenv runs a real Kubernetes control plane for tests: etcd and kube-apiserver under
// envtest, with RBAC, the aggregation layer and Entrega's CRD.
//
// Other modules reach it through test/entregatest, so it imports no test framework and reads no
// file of the checkout.
package testenv

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// patience bounds every wait. It is long because tests share their machine with compilers.
const patience = 2 * time.Minute

//go:embed crds
var crds embed.FS

// ControlPlane is a running etcd and kube-apiserver.
type ControlPlane struct {
	// Config, Client and the file Kubeconfig all act as a cluster administrator. Client has no cache.
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string
	// Dir holds certificates, kubeconfigs and logs until Stop.
	Dir string

	env               *envtest.Environment
	log               *os.File
	controllerManager *proc.Process
}

// Start starts a control plane. Its Client knows the built-in types, and those that addToScheme adds.
func Start(addToScheme ...func(*runtime.Scheme) error) (*ControlPlane, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(addToScheme...)
	builder.Register(clientgoscheme.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "entrega-cluster-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir}
	if err := c.start(scheme); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *ControlPlane) start(scheme *runtime.Scheme) (err error) {
	if c.log, err = os.Create(filepath.Join(c.Dir, "control-plane.log")); err != nil {
		return err
	}
	if err := os.CopyFS(c.Dir, crds); err != nil {
		return err
	}
	etcd := &envtest.Etcd{Out: c.log, Err: c.log, DataDir: filepath.Join(c.Dir, "etcd-data")}
	// The data is thrown away at the end. envtest sets this flag itself only from etcd 3.5 on.
	etcd.Configure().Set("unsafe-no-fsync", "true")
	if etcd.Path, err = c.tether("etcd"); err != nil {
		return err
	}
	apiServer, err := c.apiServer()
	if err != nil {
		return err
	}
	c.env = &envtest.Environment{
		// Set, so that USE_EXISTING_CLUSTER cannot aim a test at somebody's real cluster.
		UseExistingCluster:       new(false),
		Scheme:                   scheme,
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: apiServer},
		CRDDirectoryPaths:        []string{filepath.Join(c.Dir, "crds")},
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	if c.Config, err = c.env.Start(); err != nil {
		log, _ := os.ReadFile(c.log.Name()) // only adds detail to the error
		return fmt.Errorf("start the control plane: %w\n%s", err, proc.Tail(string(log)))
	}
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config, "default")
	return err
}

func (c *ControlPlane) apiServer() (*envtest.APIServer, error) {
	path, err := c.tether("kube-apiserver")
	if err != nil {
		return nil, err
	}
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	const proxyName = "front-proxy-client"
	proxyDir := filepath.Join(c.Dir, proxyName)
	if _, err := writeCertificate(proxyDir, proxyName); err != nil {
		return nil, err
	}

	// With a CertDir and a port of its own, the server keeps its identity across a restart.
	server := &envtest.APIServer{Path: path, CertDir: c.Dir, Out: c.log, Err: c.log}
	server.Address, server.Port = "127.0.0.1", fmt.Sprint(port)
	server.Configure().
		Set("requestheader-client-ca-file", filepath.Join(proxyDir, certFile)).
		Set("requestheader-allowed-names", proxyName).
		Set("requestheader-username-headers", "X-Remote-User").
		Set("requestheader-group-headers", "X-Remote-Group").
		Set("requestheader-extra-headers-prefix", "X-Remote-Extra-").
		Set("proxy-client-cert-file", filepath.Join(proxyDir, certFile)).
		Set("proxy-client-key-file", filepath.Join(proxyDir, keyFile)).
		// Hardened clusters enforce this, and it catches a role that lacks what an owner reference needs.
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		// Otherwise open watches hold a shutdown up for a minute.
		Set("shutdown-send-retry-after", "true")
	return server, nil
}

// tether writes a launcher that ends a program when this process dies. envtest would leave it
// running after a panic or a timeout, and has no hook for process attributes.
func (c *ControlPlane) tether(name string) (string, error) {
	const script = `#!/bin/sh
(while kill -0 $$; do kill -0 $PPID || kill -9 $$; sleep 1; done) >/dev/null 2>&1 &
exec "$(dirname "$0")/programs/$(basename "$0")" "$@"
`
	program, err := programs.Kubernetes(name)
	if err != nil {
		return "", err
	}
	launcher := filepath.Join(c.Dir, name)
	return launcher, errors.Join(
		os.MkdirAll(filepath.Join(c.Dir, "programs"), 0o700),
		os.Symlink(program, filepath.Join(c.Dir, "programs", name)),
		os.WriteFile(launcher, []byte(script), 0o700),
	)
}

// Stop ends every process of the control plane and removes Dir.
func (c *ControlPlane) Stop() error {
	var errs []error
	if c.controllerManager != nil {
		c.controllerManager.Kill()
	}
	if c.env != nil {
		errs = append(errs, c.env.Stop())
		c.env = nil
	}
	if c.log != nil {
		errs = append(errs, c.log.Close())
		c.log = nil
	}
	return errors.Join(append(errs, os.RemoveAll(c.Dir))...)
}

// EtcdURL is where etcd takes clients.
func (c *ControlPlane) EtcdURL() string { return c.env.ControlPlane.Etcd.URL.String() }

// StopAPIServer takes kube-apiserver down, and leaves etcd running.
func (c *ControlPlane) StopAPIServer() error { return c.env.ControlPlane.APIServer.Stop() }

// StartAPIServer brings kube-apiserver back on the same port. Every credential still works.
func (c *ControlPlane) StartAPIServer() error { return c.env.ControlPlane.APIServer.Start() }

// StartControllerManager runs the controllers that collect garbage, finish deleting namespaces and
// fill in aggregated roles, until Stop.
func (c *ControlPlane) StartControllerManager(ctx context.Context) error {
	if c.controllerManager != nil {
		return nil
	}
	path, err := programs.Kubernetes("kube-controller-manager")
	if err != nil {
		return err
	}
	c.controllerManager = &proc.Process{
		Name: "kube-controller-manager",
		Path: path,
		Args: []string{
			"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--controllers=garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller",
			"--kube-api-qps=200", "--kube-api-burst=400",
		},
		LogFile: filepath.Join(c.Dir, "kube-controller-manager.log"),
		Ready:   c.rolesAggregated,
	}
	return c.controllerManager.Start(ctx)
}

// rolesAggregated passes once the controllers are at work, for nothing else fills in the built-in roles.
func (c *ControlPlane) rolesAggregated(ctx context.Context) error {
	var view rbacv1.ClusterRole
	if err := c.Client.Get(ctx, client.ObjectKey{Name: "view"}, &view); err != nil {
		return err
	}
	if len(view.Rules) == 0 {
		return errors.New("the view role has no rules yet")
	}
	return nil
}
