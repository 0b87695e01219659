// Package controllers is Entrega's operator. It gives each WebhookEndpoint its identity, signing Secret
// and conditions, and carries out disabling and reactivation. It gives each EventType and WebhookSettings its condition.
// It never opens the database.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers/internal/historycert"
	"github.com/entrega-dev/entrega/controllers/internal/historyproxy"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// component names the operator in its Lease, its Kubernetes Events and managed fields.
const component = endpoint.OperatorManager

// Options configure Run. The zero value serves every namespace, with no listener and no log.
type Options struct {
	// Namespaces limits the operator to these namespaces.
	Namespaces []string
	// Namespace is the operator's own, which holds its Lease. Empty means "default".
	Namespace string
	// MetricsBindAddress and HealthProbeBindAddress are off when empty or "0".
	MetricsBindAddress     string
	HealthProbeBindAddress string
	// LeaderElect makes the operator act only while it holds its Lease.
	LeaderElect bool
	// HistoryCertSecret is the Secret, as name or namespace/name, that gets the history API's certificate.
	HistoryCertSecret string
	// HistoryBindAddress takes connections for the history API and passes them on to HistoryDispatchersAddress.
	// While nothing listens there, the operator answers discovery itself. It is off when empty or "0".
	HistoryBindAddress        string
	HistoryDispatchersAddress string
	// EndpointDefaultsFile is the path of the installation's defaults, which the dispatcher must share.
	EndpointDefaultsFile string
	Logger               logr.Logger
}

// Run runs the operator until ctx ends or it loses its Lease. A process may call it more than once.
func Run(ctx context.Context, cfg *rest.Config, options Options) error {
	return run(ctx, cfg, options, clock.RealClock{})
}

func run(ctx context.Context, cfg *rest.Config, options Options, clk clock.Clock) error {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	if options.Logger.IsZero() {
		// The manager takes the zero logger to mean the process's global one.
		options.Logger = logr.FromSlogHandler(slog.DiscardHandler)
	}
	defaults, err := endpoint.LoadDefaults(options.EndpointDefaultsFile)
	if err != nil {
		return err
	}
	objects := newObjectCache(options.Namespaces, options.Logger)
	mgr, err := newManager(cfg, options, objects)
	if err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	if err := addHistory(mgr, options, clk); err != nil {
		return err
	}
	if err := addAdopter(mgr, options, clk); err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), clock: clk, overlaps: newOverlaps(clk)}
	if r.settings, err = addSettings(mgr, objects, defaults, clk); err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	if r.subscriptions, err = addEventTypes(mgr, options, clk); err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	if err := r.register(mgr, objects); meta.IsNoMatchError(err) {
		return errors.New("the WebhookEndpoint CRD is not installed: apply config/crd")
	} else if err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	if err := addProbes(mgr, objects); err != nil {
		return err
	}
	return mgr.Start(logr.NewContext(ctx, options.Logger))
}

func addHistory(mgr manager.Manager, options Options, clk clock.Clock) error {
	proxied := options.HistoryBindAddress != "" && options.HistoryBindAddress != "0"
	if _, _, err := net.SplitHostPort(options.HistoryDispatchersAddress); proxied && (err != nil || options.HistoryCertSecret == "") {
		return errors.New("--history-bind-address needs --history-cert-secret, and a host:port in --history-dispatchers-address")
	}
	if options.HistoryCertSecret == "" {
		return nil
	}
	issuer, err := historycert.NewIssuer(options.HistoryCertSecret, options.Namespace, mgr.GetAPIReader(), mgr.GetClient(), clk)
	if err != nil {
		return fmt.Errorf("--history-cert-secret: %w", err)
	}
	if err := mgr.Add(issuer); err != nil || !proxied {
		return err
	}
	return mgr.Add(&historyproxy.Proxy{
		Address: options.HistoryBindAddress, Dispatchers: options.HistoryDispatchersAddress, Certificate: issuer.Certificate,
	})
}

func addAdopter(mgr manager.Manager, options Options, clk clock.Clock) error {
	a := &adopter{namespace: options.Namespace, reader: mgr.GetAPIReader(), writer: mgr.GetClient(), clock: clk}
	if options.LeaderElect {
		a.objects = append(a.objects, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: options.Namespace, Name: component}})
	}
	// An owner must be in the same namespace.
	if name := strings.TrimPrefix(options.HistoryCertSecret, options.Namespace+"/"); name != "" && !strings.Contains(name, "/") {
		a.objects = append(a.objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: options.Namespace, Name: name}})
	}
	if len(a.objects) == 0 {
		return nil
	}
	return mgr.Add(a)
}

func newManager(cfg *rest.Config, options Options, objects *objectCache) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme), entregav1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.RateLimiter = -1, nil
	return manager.New(cfg, manager.Options{
		// Runnables get this context, not the one given to Start.
		BaseContext:                   func() context.Context { return logr.NewContext(context.Background(), options.Logger) },
		Scheme:                        scheme,
		Logger:                        options.Logger,
		NewCache:                      objects.connect,
		Client:                        client.Options{FieldOwner: component},
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(options.MetricsBindAddress, "0")},
		HealthProbeBindAddress:        options.HealthProbeBindAddress,
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              component,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Controller:                    config.Controller{SkipNameValidation: new(true)},
	})
}

// addProbes lets an operator that does not lead be ready, or a rolling update could never finish.
func addProbes(mgr manager.Manager, objects *objectCache) error {
	synced := func(*http.Request) error {
		select {
		case <-mgr.Elected():
			return objects.ready(true)
		default:
			return objects.ready(false)
		}
	}
	return errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("informers", synced))
}
