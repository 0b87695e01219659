package dispatcher

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/historyapi"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
)

// The deadlines that keep a slow client from holding a connection.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	replyTimeout  = 5 * time.Minute
	// historyReplyTimeout is just past the minute that the Kubernetes API gives a request.
	historyReplyTimeout = 65 * time.Second
	idleTimeout         = 2 * time.Minute
)

// listenerError is a listener that has stopped by itself.
type listenerError struct{ error }

// servers are the dispatcher's listeners, and what runs beside them.
type servers struct {
	log  logr.Logger
	fail context.CancelCauseFunc
	// apis are drained at shutdown. The others answer until the end.
	apis, all []*http.Server
	running   sync.WaitGroup
	stop      context.CancelFunc
}

// listen returns servers to close even with an error.
func (d *dispatcher) listen(ctx context.Context, fail context.CancelCauseFunc) (*servers, error) {
	s := &servers{log: d.Logger, fail: fail}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	callers, err := auth.New(d.cluster, &d.gate, clock.RealClock{})
	if err != nil {
		return s, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	api, err := d.withPortal(rest.NewHandler(&d.gate, callers, d.Logger))
	if err != nil {
		return s, err
	}
	if err := d.serveREST(ctx, s, api); err != nil {
		return s, err
	}
	if d.HistoryCertDir != "" && isOn(d.HistoryBindAddress) {
		access, err := historyapi.NewAccess(d.cluster)
		if err != nil {
			return s, fmt.Errorf("connecting to Kubernetes: %w", err)
		}
		s.running.Go(func() { access.Run(ctx) })
		handler, err := historyapi.NewHandler(&d.gate, access, historyapi.REST{Handler: api, Callers: callers})
		if err != nil {
			return s, err
		}
		server := &http.Server{Handler: handler, TLSConfig: historyapi.TLSConfig(d.HistoryCertDir, d.Logger), WriteTimeout: historyReplyTimeout}
		if err := s.serve("--history-bind-address", d.HistoryBindAddress, server); err != nil {
			return s, err
		}
	}
	s.apis = s.all

	metrics, profiles := http.NewServeMux(), http.NewServeMux()
	metrics.Handle("GET /metrics", d.telemetry.Handler())
	profiles.HandleFunc("GET /debug/pprof/", pprof.Index)
	profiles.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return s, errors.Join(
		s.serve("--metrics-bind-address", d.MetricsBindAddress, &http.Server{Handler: metrics}),
		s.serve("--health-probe-bind-address", d.HealthProbeBindAddress, &http.Server{Handler: d.probes()}),
		s.serve("--pprof-bind-address", d.PprofBindAddress, &http.Server{Handler: profiles}))
}

func (d *dispatcher) serveREST(ctx context.Context, s *servers, handler http.Handler) error {
	// HTTP/2 would let one connection carry many requests, and buffer their bodies before they are charged.
	server := &http.Server{Handler: handler, Protocols: &http.Protocols{}}
	server.Protocols.SetHTTP1(true)
	if d.APICertDir != "" && isOn(d.APIBindAddress) {
		certificate, err := certwatcher.New(filepath.Join(d.APICertDir, "tls.crt"), filepath.Join(d.APICertDir, "tls.key"))
		if err != nil {
			return fmt.Errorf("--api-cert-dir: %w", err)
		}
		s.running.Go(func() {
			if err := certificate.Start(ctx); err != nil && ctx.Err() == nil {
				s.fail(listenerError{fmt.Errorf("--api-cert-dir: %w", err)})
			}
		})
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.GetCertificate}
	}
	return s.serve("--api-bind-address", d.APIBindAddress, server)
}

func (d *dispatcher) probes() http.Handler {
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, req *http.Request) {
		if d.ready.Load() {
			ok(w, req)
		} else {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func isOn(address string) bool { return address != "" && address != "0" }

func (s *servers) serve(flag, address string, server *http.Server) error {
	if !isOn(address) {
		return nil
	}
	listener, err := listenTCP(address, firstByteWait)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	server.MaxHeaderBytes, server.ReadHeaderTimeout, server.ReadTimeout = 64<<10, headerTimeout, bodyTimeout
	server.WriteTimeout, server.IdleTimeout = cmp.Or(server.WriteTimeout, replyTimeout), idleTimeout
	server.ErrorLog = slog.NewLogLogger(logr.ToSlogHandler(s.log), slog.LevelInfo)
	listener = limitConnections(server, listener, maxConnections)
	s.all = append(s.all, server)
	s.running.Go(func() {
		var err error
		if server.TLSConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			s.fail(listenerError{fmt.Errorf("%s: %w", flag, err)})
		}
	})
	return nil
}

// drain takes no more API requests, and waits for those that have begun.
func (s *servers) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	var draining sync.WaitGroup
	for _, server := range s.apis {
		// What is left after the grace is cut off by close.
		draining.Go(func() { _ = server.Shutdown(ctx) })
	}
	draining.Wait()
}

func (s *servers) close() {
	s.stop()
	for _, server := range s.all {
		_ = server.Close()
	}
	s.running.Wait()
}
