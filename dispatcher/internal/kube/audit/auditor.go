// Package audit records in the audit trail the changes of endpoints that are made in Kubernetes.
package audit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	// auditPause lets changes share a transaction, and lets REST record its own first.
	auditPause = 500 * time.Millisecond
	// restWait is how long a change of the dispatcher's is left for REST to record, which for a new endpoint
	// comes after the operator has acted. unknownWait is the same for a deletion or a removed field, which may be anybody's.
	restWait    = 30 * time.Second
	unknownWait = 5 * time.Second
	// maxObservationBytes bounds what waits for the store. A comparison finds what did not fit.
	maxObservationBytes = 4 << 20
)

// Identities knows whose a namespace's history is. identity.Keeper explains the methods.
type Identities interface {
	Identity(namespace string) string
	ConfirmUnlessGone(namespace string) error
}

// Options are all required.
type Options struct {
	Store      *store.Store
	Client     client.Reader
	Namespaces *watch.Namespaces
	Cache      *watch.Cache
	Directory  *directory.Directory
	Identities Identities
	Clock      clock.PassiveClock
	Logger     logr.Logger
}

// Auditor brings the changes that the watch shows into the audit trail. Every replica does so, and the store keeps one line.
type Auditor struct {
	opts Options
	// added signals a new observation. missed signals a change that only a comparison can find.
	added, missed chan struct{}
	logThrottle   rate.Sometimes

	// recording keeps the observations in order, by letting one pass at a time take them.
	recording sync.Mutex
	waitingMu sync.Mutex
	// waiting has each namespace's observations in order. bytes also counts those that are being recorded.
	waiting map[string][]waitingObservation
	bytes   int
}

type waitingObservation struct {
	webhook.ObservedRevision

	seenAt time.Time
	bytes  int
	// identity is the one that the namespace had at seenAt.
	identity string
}

// New records nothing until Run.
func New(opts Options) *Auditor {
	return &Auditor{
		opts: opts, added: make(chan struct{}, 1), missed: make(chan struct{}, 1),
		logThrottle: rate.Sometimes{Interval: 10 * time.Second}, waiting: map[string][]waitingObservation{},
	}
}

// OnWatchUpdate takes an object before it is trimmed and cached. The first comparison covers the first list.
func (a *Auditor) OnWatchUpdate(obj *entregav1.WebhookEndpoint) {
	if !a.opts.Namespaces.IsSynced() {
		return
	}
	cached := a.opts.Cache.ByName(obj.Namespace, obj.Name)
	same := cached != nil && cached.UID == string(obj.UID)
	if same && cached.Object().Generation == obj.Generation && rotationDigest(cached.Object()) == rotationDigest(obj) {
		return
	}
	// A list's objects may have been trimmed already. Only a list replaces an object, and only a restore takes its generation back.
	if obj.ManagedFields == nil || cached != nil && (!same || obj.Generation < cached.Object().Generation) ||
		!a.add(obj.Namespace, ObservedRevisionOf(obj), maxObservationBytes) {
		notify(a.missed)
	}
}

// OnWatchDelete takes an object that has left the cache, which is certain to be deleted only if the watch has shown that.
func (a *Auditor) OnWatchDelete(obj *entregav1.WebhookEndpoint, deleted bool) {
	seen := ObservedRevisionOf(obj)
	seen.Deleted = true
	if !deleted || !a.add(obj.Namespace, seen, maxObservationBytes) {
		notify(a.missed)
	}
}

// add refuses an observation once limit bytes wait.
func (a *Auditor) add(namespace string, seen webhook.ObservedRevision, limit int) bool {
	bytes := 1024
	for _, setting := range seen.Settings {
		bytes += 192 + len(setting.Value)
	}
	a.waitingMu.Lock()
	defer a.waitingMu.Unlock()
	if a.bytes >= limit {
		return false
	}
	a.bytes += bytes
	a.waiting[namespace] = append(a.waiting[namespace], waitingObservation{seen, a.opts.Clock.Now(), bytes, a.opts.Identities.Identity(namespace)})
	notify(a.added)
	return true
}

// Run records and compares until ctx ends.
func (a *Auditor) Run(ctx context.Context) {
	var comparing sync.WaitGroup
	defer comparing.Wait()
	notify(a.missed)
	comparing.Go(func() { a.onSignal(ctx, a.missed, 0, 5*time.Second, a.compare) })
	a.onSignal(ctx, a.added, auditPause, 0, a.record)
}

// onSignal runs a pass for each signal, and again after an error, with a pause before and after.
func (a *Auditor) onSignal(ctx context.Context, signal chan struct{}, before, after time.Duration, pass func(context.Context) error) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-signal:
		}
		if !sleep.For(ctx, before) {
			return
		}
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			a.logThrottle.Do(func() { a.opts.Logger.Error(err, "Cannot bring the audit trail up to date; trying again") })
			notify(signal)
		}
		sleep.For(ctx, after)
	}
}

// record offers every observation to the store, and keeps those that it leaves.
func (a *Auditor) record(ctx context.Context) (errs error) {
	a.recording.Lock()
	defer a.recording.Unlock()
	a.waitingMu.Lock()
	all := a.waiting
	a.waiting = map[string][]waitingObservation{}
	a.waitingMu.Unlock()
	for namespace, observations := range all {
		freed := totalBytes(observations)
		left, err := a.recordNamespace(ctx, namespace, withoutUndoneCreates(observations))
		errs = errors.Join(errs, err)
		a.waitingMu.Lock()
		a.bytes -= freed - totalBytes(left)
		if len(left) > 0 {
			a.waiting[namespace] = append(left, a.waiting[namespace]...)
			notify(a.added)
		}
		a.waitingMu.Unlock()
	}
	return errs
}

func totalBytes(observations []waitingObservation) (bytes int) {
	for i := range observations {
		bytes += observations[i].bytes
	}
	return bytes
}

// withoutUndoneCreates drops REST's creation of an endpoint that is gone again. If it succeeded, REST has
// recorded it. If it did not, its lines would be a way for a tenant to add to the trail without bound.
func withoutUndoneCreates(observations []waitingObservation) []waitingObservation {
	deleted := map[string]bool{}
	for i := range observations {
		deleted[observations[i].UID] = observations[i].Deleted || deleted[observations[i].UID]
	}
	return slices.DeleteFunc(observations, func(s waitingObservation) bool {
		return deleted[s.UID] && !s.Deleted && s.Generation == 1 && s.Actors["url"] == restActor
	})
}

// withoutEarlierNamespace drops what was seen before the namespace was known to have been made again. A comparison
// finds whichever of that belongs to the new one.
func (a *Auditor) withoutEarlierNamespace(namespace string, observations []waitingObservation) []waitingObservation {
	identity := a.opts.Identities.Identity(namespace)
	kept := slices.DeleteFunc(observations, func(s waitingObservation) bool { return s.identity != "" && s.identity != identity })
	if len(kept) < len(observations) {
		notify(a.missed)
	}
	return kept
}

func (a *Auditor) recordNamespace(ctx context.Context, namespace string, observations []waitingObservation) (left []waitingObservation, err error) {
	if err := a.opts.Identities.ConfirmUnlessGone(namespace); err != nil {
		return observations, err
	}
	observations = a.withoutEarlierNamespace(namespace, observations)
	// An object's later observations stay behind one that is left.
	held := map[string]bool{}
	for part := range slices.Chunk(observations, audit.MaxObservations) {
		var offered []waitingObservation
		var batch []webhook.ObservedRevision
		for _, s := range part {
			if held[s.UID] || err != nil {
				left = append(left, s)
			} else {
				offered, batch = append(offered, s), append(batch, s.after(a.opts.Clock.Since(s.seenAt)))
			}
		}
		if len(batch) == 0 {
			continue
		}
		var indexes []int
		if indexes, err = a.opts.Store.Trail.AuditObservations(ctx, namespace, batch); err != nil {
			left = append(left, offered...)
		}
		for _, i := range indexes {
			held[offered[i].UID], left = true, append(left, offered[i])
		}
	}
	return left, err
}

// after returns the observation with only the actors that are still worth waiting for.
func (w *waitingObservation) after(waited time.Duration) webhook.ObservedRevision {
	seen := w.ObservedRevision
	switch {
	case waited >= restWait:
		seen.Awaited = nil
	case waited >= unknownWait:
		seen.Awaited = []string{restActor}
	}
	return seen
}

// notify never blocks, so signals coalesce.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
