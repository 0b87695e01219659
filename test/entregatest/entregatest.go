// Package entregatest runs all of Entrega inside a test: etcd and kube-apiserver under envtest, the
// CRD, the operator, the dispatcher and the history API.
//
// KUBEBUILDER_ASSETS must name a directory that holds etcd and kube-apiserver, as for any envtest
// suite. Endpoints may point at http://127.0.0.1, so an httptest.Server can be the receiver. Endpoints and
// sources may name brokers there too.
package entregatest

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// Options configure Start. The zero value uses a temporary SQLite file and logs nothing.
type Options struct {
	// Database is a SQLite path or a postgres:// URL.
	Database string
	Logger   logr.Logger
}

// Env is a running Entrega.
type Env struct {
	// Config, Client and the file Kubeconfig act as the cluster's administrator. Client has no cache,
	// and knows the built-in types and both of Entrega's API groups.
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string
	// URL is the base URL of the REST API.
	URL string
	// Key is an API key with every scope in Namespace, which is new and empty.
	Namespace, Key string

	system *system.System
}

// Start returns when every part is ready. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Env, error) {
	s, err := system.StartInProcess(ctx, system.Options{Database: opts.Database, Logger: opts.Logger})
	if err != nil {
		return nil, err
	}
	account, err := s.NewAccount(ctx)
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return &Env{Config: s.Config, Client: s.Client, Kubeconfig: s.Kubeconfig, URL: s.URL, Namespace: account.Namespace, Key: account.Key, system: s}, nil
}

// CreateEndpoint creates an endpoint, by default in Namespace, and waits until it is Ready. It
// updates the argument.
func (e *Env) CreateEndpoint(ctx context.Context, endpoint *entregav1.WebhookEndpoint) error {
	if endpoint.Namespace == "" {
		endpoint.Namespace = e.Namespace
	}
	return e.system.CreateEndpoint(ctx, endpoint)
}

// Stop ends everything that Start began, and removes its files.
func (e *Env) Stop() error { return e.system.Stop() }
