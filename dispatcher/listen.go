package dispatcher

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/entrega-dev/entrega/dispatcher/internal/historyapi"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
)

// The deadlines that keep a slow client from holding a connection.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	replyTimeout  = 5 * time.Minute
	idleTimeout   = 2 * time.Minute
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
	if err := s.serve("--api-bind-address", d.APIBindAddress, rest.NewHandler(&d.gate, d.Logger), nil); err != nil {
		return s, err
	}
	if d.HistoryCertDir != "" && isOn(d.HistoryBindAddress) {
		access, err := historyapi.NewAccess(d.cluster)
		if err != nil {
			return s, fmt.Errorf("connecting to Kubernetes: %w", err)
		}
		s.running.Go(func() { access.Run(ctx) })
		handler, err := historyapi.NewHandler(&d.gate, access)
		if err != nil {
			return s, err
		}
		if err := s.serve("--history-bind-address", d.HistoryBindAddress, handler, historyapi.TLSConfig(d.HistoryCertDir, d.Logger)); err != nil {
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
		s.serve("--metrics-bind-address", d.MetricsBindAddress, metrics, nil),
		s.serve("--health-probe-bind-address", d.HealthProbeBindAddress, d.probes(), nil),
		s.serve("--pprof-bind-address", d.PprofBindAddress, profiles, nil))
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

func (s *servers) serve(flag, address string, handler http.Handler, secure *tls.Config) error {
	if !isOn(address) {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	server := &http.Server{
		Handler: handler, TLSConfig: secure, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: replyTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.log), slog.LevelInfo),
	}
	s.all = append(s.all, server)
	s.running.Go(func() {
		var err error
		if secure != nil {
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
