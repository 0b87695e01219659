package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
)

// The reasons of the Ready condition, besides those of an endpoint.Problem.
const (
	reasonReady              = "Ready"
	reasonPaused             = "Paused"
	reasonInvalidMapping     = "InvalidMapping"
	reasonTooManySources     = "TooManySources"
	reasonEgressRefused      = "EgressRefused"
	reasonUnreachable        = "Unreachable"
	reasonCredentialsRefused = "CredentialsRefused"
	reasonNotFound           = "NotFound"
	reasonRefused            = "Refused"
	reasonStoreUnavailable   = "StoreUnavailable"
)

// reader is a source for as long as this replica has it. It runs one subscription after another as the source changes.
type reader struct {
	opts *Options
	log  logr.Logger
	ctx  context.Context
	stop context.CancelFunc

	// These belong to Run's goroutine. ended is closed when the latest subscription has returned.
	settings    settings
	unsubscribe context.CancelFunc
	ended       chan struct{}

	mu sync.Mutex
	// object is the latest that the watch has shown.
	object *entregav1.EventSource
	progress
}

// settings are all that a subscription depends on.
type settings struct {
	sources.Access
	generation int64
	surplus    bool
}

// progress is what the status is to show.
type progress struct {
	// ready has no reason until something is known.
	ready metav1.Condition
	// backlog is broker.UnknownBacklog unless the source is being read and has been counted.
	backlog     int64
	lastEventAt time.Time
	// rejected have yet to be added to the status.
	rejected int64
}

func newReader(ctx context.Context, opts *Options, s *sources.Source) *reader {
	r := &reader{
		opts: opts, object: s.Object, log: opts.Logger.WithValues("namespace", s.Object.Namespace, "source", s.Object.Name),
		unsubscribe: func() {}, ended: make(chan struct{}), progress: progress{backlog: broker.UnknownBacklog},
	}
	close(r.ended)
	r.ctx, r.stop = context.WithCancel(ctx)
	return r
}

func (r *reader) update(s *sources.Source, surplus bool, running *sync.WaitGroup) {
	r.mu.Lock()
	r.object = s.Object
	r.mu.Unlock()
	next := settings{s.Access, s.Object.Generation, surplus}
	if next == r.settings {
		return
	}
	r.unsubscribe()
	ctx, cancel := context.WithCancel(r.ctx)
	earlier, ended := r.ended, make(chan struct{})
	r.settings, r.unsubscribe, r.ended = next, cancel, ended
	running.Go(func() {
		defer close(ended)
		<-earlier
		if ctx.Err() == nil {
			r.subscribe(ctx, s, surplus)
		}
	})
}

func (r *reader) subscribe(ctx context.Context, s *sources.Source, surplus bool) {
	sub := &subscription{reader: r, source: s, stall: stallDetector{clock: r.opts.Clock}}
	var err error
	sub.translator, err = newTranslator(s.Object, r.opts)
	switch {
	case s.Problem.Reason != "":
		sub.setReady(s.Problem.Reason, s.Problem.Message)
	case err != nil:
		sub.setReady(reasonInvalidMapping, fmt.Sprintf("Correct spec.%v.", err))
	case s.Object.Spec.Paused:
		sub.setReady(reasonPaused, "Messages wait until spec.paused is lifted.")
	case surplus:
		sub.setReady(reasonTooManySources, fmt.Sprintf("A namespace may read %d sources. Pause or delete an older one.", maxPerNamespace))
	default:
		sub.run(ctx)
	}
}

func (r *reader) note(change func(*progress)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.progress)
}
