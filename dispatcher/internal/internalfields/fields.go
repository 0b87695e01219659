// Package internalfields decides which event names, called fields, are kept from tenants.
package internalfields

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	syncFieldsEvery = time.Second
	// fieldsTimeout lets a publish that has to wait for the store get its 503 within 5 s.
	fieldsTimeout = 4 * time.Second
	// maxEvidence bounds the fields for which a look at the history is remembered.
	maxEvidence = 10_000
)

// Fields decides whether a field's events are kept from tenants. It copies what each EventType says into the
// store, so a field stays internal when its type is deleted or cannot be listed. It is safe for concurrent use.
type Fields struct {
	types  *eventtype.Catalogue
	store  *history.Fields
	logger logr.Logger

	changed chan struct{}
	// reading keeps an earlier read of the store from replacing a later one.
	reading *semaphore.Weighted
	loaded  atomic.Bool

	mu     sync.RWMutex
	stored *history.FieldSnapshot
	// recent has what types have said since, and overrules stored.
	recent   map[history.FieldKey]recentRecord
	evidence map[history.FieldKey]history.FieldHistory
}

// recentRecord is a record that is not in the snapshot yet.
type recentRecord struct {
	history.FieldRecord

	saved bool
}

// New takes over the catalogue's OnChange, so it must precede the watch.
func New(types *eventtype.Catalogue, fields *history.Fields, logger logr.Logger) *Fields {
	f := &Fields{
		types: types, store: fields, logger: logger, changed: make(chan struct{}, 1), reading: semaphore.NewWeighted(1),
		stored: &history.FieldSnapshot{}, recent: map[history.FieldKey]recentRecord{}, evidence: map[history.FieldKey]history.FieldHistory{},
	}
	types.OnChange = f.onTypeChange
	return f
}

// onTypeChange records nothing for a deletion, not even what a remaining duplicate says: that may be deleted next.
func (f *Fields) onTypeChange(change eventtype.Change) {
	if t := change.Withdrawn; t != nil && t.Object.Spec.Internal {
		f.logger.Info("An internal EventType has gone. Its field stays internal until a type for it has internal: false",
			"namespace", change.Namespace, "field", t.Field)
	}
	if change.Applied == nil {
		return
	}
	key := history.FieldKey{Namespace: change.Namespace, Field: change.Applied.Field}
	entry, _ := f.types.Lookup(key.Namespace, key.Field)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queueLocked(recordOf(key, change.Applied, entry.Internal))
}

func recordOf(key history.FieldKey, t *eventtype.Type, internal bool) history.FieldRecord {
	return history.FieldRecord{
		FieldKey: key, Internal: internal,
		TypeUID: string(t.Object.UID), TypeCreatedAt: t.Object.CreationTimestamp.UTC(), TypeGeneration: t.Object.Generation,
	}
}

func (f *Fields) queueLocked(record history.FieldRecord) {
	if latest, _ := f.recordLocked(record.FieldKey); latest.FieldRecord == record {
		return
	}
	f.recent[record.FieldKey] = recentRecord{FieldRecord: record}
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *Fields) recordLocked(key history.FieldKey) (record recentRecord, found bool) {
	record, found = f.recent[key]
	if !found {
		record.FieldRecord, found = f.stored.Records[key]
		record.saved = true
	}
	return record, found
}

// Lookup returns a field's entry, whose Internal also holds for a field without a type. The error is Unavailable
// if that cannot be known of an event with a tenant. An event without one reaches no tenant in any case.
func (f *Fields) Lookup(ctx context.Context, namespace, field string, hasTenant bool) (eventtype.Entry, *webhook.Error) {
	entry, listed := f.types.Lookup(namespace, field)
	if listed && entry.Type != nil && !entry.Internal {
		return entry, nil
	}
	if err := f.load(ctx); err != nil {
		return entry, errFieldUnread(err)
	}
	key := history.FieldKey{Namespace: namespace, Field: field}
	f.mu.RLock()
	record, recorded := f.recordLocked(key)
	scanned := f.stored.Scanned
	f.mu.RUnlock()

	entry.Internal = entry.Internal || record.Internal
	mustKnow := hasTenant && !listed
	switch {
	case record.Internal && !record.saved:
		// Once an internal event has been acknowledged, no crash can make its field public.
		if err := f.save(ctx, namespace, []history.FieldRecord{record.FieldRecord}); err != nil {
			return entry, &webhook.Error{Kind: webhook.Unavailable, Message: "field: the store cannot record that it is internal", Cause: err}
		}
		return entry, nil
	case entry.Type != nil || recorded || scanned && !mustKnow:
		return entry, nil
	}
	evidence, err := f.evidenceOf(ctx, key, mustKnow)
	switch {
	case err != nil:
		return entry, errFieldUnread(err)
	case evidence == history.NoEvidence && mustKnow:
		return entry, &webhook.Error{Kind: webhook.Unavailable, Message: "field: the dispatcher may not list EventTypes, so it cannot tell " +
			"whether this new field is internal; apply config/crd and config/rbac, or upgrade the chart"}
	}
	entry.Internal = evidence == history.WasInternal
	return entry, nil
}

func errFieldUnread(cause error) *webhook.Error {
	return &webhook.Error{Kind: webhook.Unavailable, Message: "field: the store cannot say whether it is internal", Cause: cause}
}

// evidenceOf looks again if it remembers no evidence and mustKnow is set, since an event may have been stored since.
func (f *Fields) evidenceOf(ctx context.Context, key history.FieldKey, mustKnow bool) (history.FieldHistory, error) {
	f.mu.RLock()
	evidence, remembered := f.evidence[key]
	f.mu.RUnlock()
	if remembered && (evidence != history.NoEvidence || !mustKnow) {
		return evidence, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fieldsTimeout)
	defer cancel()
	evidence, err := f.store.History(ctx, key)
	if err != nil {
		return evidence, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.evidence) >= maxEvidence {
		clear(f.evidence)
	}
	f.evidence[key] = evidence
	return evidence, nil
}

func (f *Fields) save(ctx context.Context, namespace string, records []history.FieldRecord) error {
	if err := f.store.Save(ctx, namespace, records); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, record := range records {
		if f.recent[record.FieldKey].FieldRecord == record {
			f.recent[record.FieldKey] = recentRecord{FieldRecord: record, saved: true}
		}
	}
	return nil
}

// saveAll saves what types have said.
func (f *Fields) saveAll(ctx context.Context) error {
	byNamespace := map[string][]history.FieldRecord{}
	f.mu.RLock()
	for key, record := range f.recent {
		if !record.saved {
			byNamespace[key.Namespace] = append(byNamespace[key.Namespace], record.FieldRecord)
		}
	}
	f.mu.RUnlock()
	for namespace, records := range byNamespace {
		if err := f.save(ctx, namespace, records); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fields) load(ctx context.Context) error {
	if f.loaded.Load() {
		return nil
	}
	return f.Refresh(ctx)
}

// sync saves what types have said, and reads what other replicas have saved.
func (f *Fields) sync(ctx context.Context) error {
	if err := f.load(ctx); err != nil {
		return err
	}
	return errors.Join(f.saveAll(ctx), f.Refresh(ctx))
}

// Refresh reads the store's records again, if they have changed.
func (f *Fields) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fieldsTimeout)
	defer cancel()
	if err := f.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.reading.Release(1)
	f.mu.RLock()
	before, recent := f.stored, maps.Clone(f.recent)
	f.mu.RUnlock()
	now, err := f.store.Read(ctx, before)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stored = now
	// After a restart, most types say what the store has already.
	first := !f.loaded.Swap(true)
	for key, record := range recent {
		if f.recent[key] == record && (record.saved || first && now.Records[key] == record.FieldRecord) {
			delete(f.recent, key)
			f.replaceIfLostLocked(key)
		}
	}
	if now != before {
		clear(f.evidence)
		for key := range before.Records {
			f.replaceIfLostLocked(key)
		}
	}
	return nil
}

// replaceIfLostLocked records a type again whose record has left the store, as when a namespace's history is set aside.
func (f *Fields) replaceIfLostLocked(key history.FieldKey) {
	if _, found := f.recordLocked(key); found {
		return
	}
	if entry, _ := f.types.Lookup(key.Namespace, key.Field); entry.Type != nil {
		f.queueLocked(recordOf(key, entry.Type, entry.Internal))
	}
}

func (f *Fields) snapshot() *history.FieldSnapshot {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.stored
}

// Run keeps the store and this replica in step until ctx ends. The store must have been started.
func (f *Fields) Run(ctx context.Context) {
	var scanning sync.WaitGroup
	defer scanning.Wait()
	scanning.Go(func() { f.scan(ctx) })
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		if err := f.sync(ctx); err != nil && ctx.Err() == nil {
			logThrottle.Do(func() { f.logger.Error(err, "Cannot record or read which fields are internal; trying again") })
		}
		select {
		case <-ctx.Done():
		case <-f.changed:
		case <-time.After(syncFieldsEvery):
		}
	}
}

// scan finds the internal fields whose types went under an earlier release, which kept no records.
func (f *Fields) scan(ctx context.Context) {
	for {
		err := f.load(ctx)
		if err == nil && !f.snapshot().Scanned {
			// The scan works a fifth of the time, and leaves the rest to publishing.
			err = f.store.Scan(ctx, func(worked time.Duration) { sleep.For(ctx, 4*worked) })
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		f.logger.Error(err, "Cannot look for internal fields in the history; trying again")
		sleep.For(ctx, time.Minute)
	}
}
