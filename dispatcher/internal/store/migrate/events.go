package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// batchRows and batchBytes bound a transaction, unless one event alone is larger.
	batchRows, batchBytes = 512, 1 << 20
	// writeTimeout also makes PostgreSQL end the transaction of a replica that has frozen.
	writeTimeout = time.Minute
)

// throttle is told after each transaction how long that took.
type throttle func(worked time.Duration)

func unthrottled(time.Duration) {}

// convert converts those of a namespace's events that format 2 lacks, each with all of its deliveries.
func (m *Migration) convert(ctx context.Context, namespace string, events []int64, pause throttle) error {
	if len(events) == 0 {
		return nil
	}
	var present []int64
	if err := m.current.Run(ctx, m.sql.Converted(events, &present)); err != nil {
		return err
	}
	var costs []schema.Format1Cost
	if err := m.old.Run(ctx, m.format1.Costs(without(events, present), &costs)); err != nil {
		return err
	}
	for len(costs) > 0 {
		var batch []int64
		for rows, bytes := int64(0), int64(0); len(costs) > 0 && rows < batchRows && bytes < batchBytes; costs = costs[1:] {
			batch, rows, bytes = append(batch, costs[0].Event), rows+costs[0].Rows, bytes+costs[0].Bytes
		}
		if err := m.convertBatch(ctx, namespace, batch, pause); err != nil {
			return err
		}
	}
	return nil
}

func without(positions, unwanted []int64) []int64 {
	slices.Sort(unwanted)
	return slices.DeleteFunc(slices.Clone(positions), func(position int64) bool {
		_, found := slices.BinarySearch(unwanted, position)
		return found
	})
}

func (m *Migration) convertBatch(ctx context.Context, namespace string, events []int64, pause throttle) error {
	old, err := m.read(ctx, events)
	if err != nil {
		return err
	}
	entries := make([]schema.Entry, len(old.events))
	for i := range old.events {
		entries[i] = entryOf(namespace, &old.events[i])
	}
	var present []int64
	return m.write(ctx, namespace, m.sql.Converted(events, &present), pause, func(ctx context.Context, tx database.Tx, n *schema.Namespace) error {
		var changes schema.Changes
		for _, e := range entries {
			// An event that is missing above the mark has been converted and then removed.
			if e.Position <= n.Unconverted && !slices.Contains(present, e.Position) {
				old.add(&changes, &e)
			}
		}
		if err := m.logUsage(ctx, tx, n, &changes); err != nil {
			return err
		}
		return m.sql.Write(ctx, tx, &changes)
	})
}

// write runs read, and then fn, under a namespace's lock.
func (m *Migration) write(
	ctx context.Context, namespace string, read database.Statement, pause throttle, fn func(context.Context, database.Tx, *schema.Namespace) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	began := m.Clock.Now()
	err := m.Write(ctx, func(tx database.Tx) error {
		var locked []schema.Namespace
		if err := tx.Run(ctx, m.sql.Namespaces([]string{namespace}, true, &locked), read); err != nil {
			return err
		}
		if len(locked) == 0 {
			return fmt.Errorf("the namespace %s has left the store; was it restored while in use?", namespace)
		}
		return fn(ctx, tx, &locked[0])
	})
	if err == nil {
		pause(m.Clock.Since(began))
	}
	return err
}

// history is some events as format 1 has them. Deliveries are by event, and attempts by delivery.
type history struct {
	events     []schema.Format1Event
	deliveries map[int64][]schema.Format1Delivery
	successes  map[int64]webhook.Attempt
	failures   map[int64][]schema.FailedAttempt
}

func (m *Migration) read(ctx context.Context, events []int64) (*history, error) {
	h := &history{
		deliveries: map[int64][]schema.Format1Delivery{}, successes: map[int64]webhook.Attempt{}, failures: map[int64][]schema.FailedAttempt{},
	}
	if err := m.old.Run(ctx, m.format1.Events(events, &h.events), m.format1.Deliveries(events, h.deliveries)); err != nil {
		return nil, err
	}
	var successes, failed []int64
	for _, deliveries := range h.deliveries {
		for i := range deliveries {
			d := &deliveries[i]
			failures := d.Attempts
			if d.Status == webhook.Succeeded {
				successes, failures = append(successes, d.LastAttempt), failures-1
			}
			if failures > 0 {
				failed = append(failed, d.Position)
			}
		}
	}
	return h, m.old.Run(ctx, m.format1.AttemptsAt(successes, h.successes), m.format1.FailedAttempts(failed, h.failures))
}

func entryOf(namespace string, old *schema.Format1Event) schema.Entry {
	e := schema.Entry{
		Position: old.Position, CreatedAt: old.CreatedAt, EventID: old.ID, Tenant: old.Tenant, Field: old.Field, Trace: old.Trace,
		Size: len(old.Payload), Payload: schema.Compress(old.Payload),
	}
	if old.Key != "" {
		e.Key, e.KeyHash, e.Digest = old.Key, schema.KeyHash(namespace, old.Tenant, old.Key), schema.Digest(old.Field, old.Payload)
	}
	return e
}

// filterFailure begins the error of a delivery whose filter failed in format 1.
const filterFailure = "Filter evaluation failed"

// add gives an event its deliveries, and adds all their rows to changes.
func (h *history) add(changes *schema.Changes, event *schema.Entry) {
	changes.Entries = append(changes.Entries, event)
	deliveries := h.deliveries[event.Position]
	for i := range deliveries {
		d, e := &deliveries[i], event
		if d.Origin != schema.Published {
			e = &schema.Entry{
				Position: d.Position, CreatedAt: d.CreatedAt, Origin: d.Origin, RedeliveryOf: d.RedeliveryOf,
				Event: event.Position, EventID: event.EventID, Tenant: event.Tenant, Field: event.Field, Trace: event.Trace, Size: event.Size,
			}
			changes.Entries = append(changes.Entries, e)
		}
		target := schema.Target{
			Offset: d.Position - e.Position, Endpoint: d.Endpoint, OldID: d.ID,
			FilterPending: d.Unfiltered && d.Attempts == 0 || strings.HasPrefix(d.Error, filterFailure),
		}
		e.AddTarget(target)
		pending := schema.NewPending(e, target)
		pending.DueAt, pending.Attempts = d.DueAt, d.Attempts
		switch d.Status {
		case webhook.Pending:
			changes.Pending = append(changes.Pending, pending)
		case webhook.Failed:
			changes.Results = append(changes.Results, pending.Fail(d.UpdatedAt, d.Error))
		case webhook.Succeeded:
			changes.Results = append(changes.Results, schema.Result{
				Position: d.Position, Status: schema.Succeeded, EndedAt: d.UpdatedAt, Attempts: d.Attempts, Success: h.successes[d.Position],
			})
		}
		changes.FailedAttempts = append(changes.FailedAttempts, h.failures[d.Position]...)
	}
}

// logUsage adds to changes the facts of the history that they convert. An event is converted once, so it counts once.
func (m *Migration) logUsage(ctx context.Context, tx database.Tx, n *schema.Namespace, changes *schema.Changes) error {
	if len(changes.Entries) == 0 {
		return nil
	}
	keys, err := m.endpointKeys(ctx, tx, changes.Entries)
	if err != nil {
		return err
	}
	var log schema.UsageLog
	// subjects has each delivery's tenant and endpoint.
	subjects := map[int64]schema.Fact{}
	count := func(delivery int64, kind schema.FactKind, at time.Time, value int64) {
		f := subjects[delivery]
		f.Kind, f.Hour, f.Value = kind, schema.HourOf(at), value
		log.Add(f)
	}
	for _, e := range changes.Entries {
		made := schema.CopyMade
		if e.Event == 0 {
			made = schema.DeliveryMade
			log.Add(schema.Fact{Kind: schema.EventAccepted, Hour: schema.HourOf(e.CreatedAt), Tenant: e.Tenant, Value: int64(e.Size)})
		}
		for target := range e.Targets() {
			subjects[e.Position+target.Offset] = schema.Fact{Tenant: e.Tenant, Endpoint: keys[target.Endpoint]}
			count(e.Position+target.Offset, made, e.CreatedAt, int64(e.Size))
		}
	}
	for i := range changes.FailedAttempts {
		a := &changes.FailedAttempts[i]
		count(a.Delivery, schema.AttemptFailed, a.EndedAt(), a.Duration.Milliseconds())
	}
	for i := range changes.Results {
		if r := &changes.Results[i]; r.Status == schema.Succeeded {
			count(r.Position, schema.AttemptSucceeded, r.EndedAt, r.Success.Duration.Milliseconds())
		} else {
			count(r.Position, schema.DeliveryFailed, r.EndedAt, 0)
		}
	}
	changes.UsageLog = log.Rows(n, n.Head, m.Clock.Now())
	return tx.Send(ctx, m.sql.SaveNamespace(n))
}

// endpointKeys returns, by number, the keys of the endpoints that entries go to.
func (m *Migration) endpointKeys(ctx context.Context, tx database.Tx, entries []*schema.Entry) (map[int64]int64, error) {
	keys := map[int64]int64{}
	var numbers []int64
	for _, e := range entries {
		for target := range e.Targets() {
			if keys[target.Endpoint] == 0 {
				// Should an endpoint have lost its row, its tenant's counts are still right.
				keys[target.Endpoint], numbers = schema.EndpointKey(""), append(numbers, target.Endpoint)
			}
		}
	}
	var endpoints []schema.Endpoint
	err := tx.Run(ctx, m.sql.EndpointsByNumber(numbers, &endpoints))
	for i := range endpoints {
		keys[endpoints[i].Number] = schema.EndpointKey(endpoints[i].ID)
	}
	return keys, err
}
