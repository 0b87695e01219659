package registry

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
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

// auditor brings the changes that the watch shows into the audit trail. Every replica does so, and the store keeps one line.
type auditor struct {
	*Registry

	// added and missed are signals: of an observation, and of a change that only a comparison can find.
	added, missed chan struct{}
	logThrottle   rate.Sometimes

	waitingMu sync.Mutex
	// waiting has each namespace's observations in order. bytes also counts those that are being recorded.
	waiting map[string][]waitingObservation
	bytes   int
}

type waitingObservation struct {
	webhook.ObservedRevision

	seenAt time.Time
	bytes  int
	// identity is the namespace's at that time.
	identity string
}

func newAuditor(r *Registry) *auditor {
	return &auditor{
		Registry: r, added: make(chan struct{}, 1), missed: make(chan struct{}, 1),
		logThrottle: rate.Sometimes{Interval: 10 * time.Second}, waiting: map[string][]waitingObservation{},
	}
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// saw takes an object before it is trimmed and cached. The first comparison covers the first list.
func (a *auditor) saw(obj *entregav1.WebhookEndpoint) {
	if !a.isSynced() {
		return
	}
	cached := a.ByName(obj.Namespace, obj.Name)
	same := cached != nil && cached.UID == string(obj.UID)
	if same && cached.Object.Generation == obj.Generation && rotationDigest(cached.Object) == rotationDigest(obj) {
		return
	}
	// A list's objects may have been trimmed already. Only a list replaces an object, and only a restore takes its generation back.
	if obj.ManagedFields == nil || cached != nil && (!same || obj.Generation < cached.Object.Generation) ||
		!a.add(obj.Namespace, ObservedRevisionOf(obj), maxObservationBytes) {
		raise(a.missed)
	}
}

// lost takes an object that has left the cache, which is certain to be deleted only if the watch has shown that.
func (a *auditor) lost(obj *entregav1.WebhookEndpoint, deleted bool) {
	seen := ObservedRevisionOf(obj)
	if seen.Deleted = true; !deleted || !a.add(obj.Namespace, seen, maxObservationBytes) {
		raise(a.missed)
	}
}

// add refuses an observation once limit bytes wait.
func (a *auditor) add(namespace string, seen webhook.ObservedRevision, limit int) bool {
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
	a.waiting[namespace] = append(a.waiting[namespace], waitingObservation{seen, a.opts.Clock.Now(), bytes, a.identities.Identity(namespace)})
	raise(a.added)
	return true
}

func (a *auditor) run(ctx context.Context) {
	var comparing sync.WaitGroup
	defer comparing.Wait()
	raise(a.missed)
	comparing.Go(func() { a.onSignal(ctx, a.missed, 0, 5*time.Second, a.compare) })
	a.onSignal(ctx, a.added, auditPause, 0, a.record)
}

// onSignal runs a pass for each signal, and again after an error, with a pause before and after.
func (a *auditor) onSignal(ctx context.Context, signal chan struct{}, before, after time.Duration, pass func(context.Context) error) {
	for sleep(ctx, 0) {
		select {
		case <-ctx.Done():
		case <-signal:
		}
		if !sleep(ctx, before) {
			return
		}
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			a.logThrottle.Do(func() { a.opts.Logger.Error(err, "Cannot bring the audit trail up to date; trying again") })
			raise(signal)
		}
		sleep(ctx, after)
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// record offers every observation to the store, and keeps those that it leaves.
func (a *auditor) record(ctx context.Context) (errs error) {
	a.waitingMu.Lock()
	all := a.waiting
	a.waiting = map[string][]waitingObservation{}
	a.waitingMu.Unlock()
	for namespace, observations := range all {
		freed := totalBytes(observations)
		left, err := a.recordNamespace(ctx, namespace, withoutUndoneCreates(observations))
		errs = errors.Join(errs, err)
		a.waitingMu.Lock()
		if a.bytes -= freed - totalBytes(left); len(left) > 0 {
			a.waiting[namespace] = append(left, a.waiting[namespace]...)
			raise(a.added)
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
func (a *auditor) withoutEarlierNamespace(namespace string, observations []waitingObservation) []waitingObservation {
	identity := a.identities.Identity(namespace)
	kept := slices.DeleteFunc(observations, func(s waitingObservation) bool { return s.identity != "" && s.identity != identity })
	if len(kept) < len(observations) {
		raise(a.missed)
	}
	return kept
}

func (a *auditor) recordNamespace(ctx context.Context, namespace string, observations []waitingObservation) (left []waitingObservation, err error) {
	if err := confirmUnlessGone(a.identities, namespace); err != nil {
		return observations, err
	}
	observations = a.withoutEarlierNamespace(namespace, observations)
	// An object's later observations stay behind one that is left.
	held := map[string]bool{}
	for part := range slices.Chunk(observations, store.MaxObservations) {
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
		if indexes, err = a.opts.Store.AuditObservations(ctx, namespace, batch); err != nil {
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
