package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// deliveryRef is a delivery as the log has it. Its state is zero until it has been read.
type deliveryRef struct {
	entry  *schema.Entry
	target schema.Target
	state  schema.State
}

func (r *deliveryRef) position() int64 { return r.entry.Position + r.target.Offset }

// status is empty for a delivery that its filter has dropped.
func (r *deliveryRef) status() webhook.Status {
	switch {
	case r.state.Status == schema.Succeeded:
		return webhook.Succeeded
	case r.state.Status == schema.Dropped:
		return ""
	case r.state.Status == schema.Failed || r.target.Error != "":
		return webhook.Failed
	default:
		return webhook.Pending
	}
}

// passedFilter reports whether the endpoint's filter is known to have wanted the event.
func (r *deliveryRef) passedFilter() bool { return !r.target.FilterPending || r.state.Attempts > 0 }

func positionsOf(refs []deliveryRef) []int64 {
	positions := make([]int64, len(refs))
	for i := range refs {
		positions[i] = refs[i].position()
	}
	return positions
}

func sortEntries(entries []schema.Entry) {
	slices.SortFunc(entries, func(a, b schema.Entry) int { return cmp.Compare(a.Position, b.Position) })
}

// findDelivery looks for a position in entries that are sorted.
func findDelivery(entries []schema.Entry, position int64) (deliveryRef, bool) {
	i, _ := slices.BinarySearchFunc(entries, position+1, func(e schema.Entry, above int64) int { return cmp.Compare(e.Position, above) })
	if i > 0 && entries[i-1].Last() >= position {
		e := &entries[i-1]
		for target := range e.Targets() {
			if e.Position+target.Offset == position {
				return deliveryRef{entry: e, target: target}, true
			}
		}
	}
	return deliveryRef{}, false
}

// readRefs returns, in the order given and with their states, those of the deliveries that exist.
func (s *Store) readRefs(ctx context.Context, q database.Querier, positions []int64) ([]deliveryRef, error) {
	var entries []schema.Entry
	states := make(map[int64]schema.State, len(positions))
	if err := q.Run(ctx, s.sql.States(positions, states), s.sql.EntriesNear(positions, &entries)); err != nil {
		return nil, err
	}
	refs := make([]deliveryRef, 0, len(positions))
	for _, position := range positions {
		if ref, exists := findDelivery(entries, position); exists {
			ref.state = states[position]
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

func (s *Store) readStates(ctx context.Context, q database.Querier, refs []deliveryRef) error {
	states := make(map[int64]schema.State, len(refs))
	err := q.Run(ctx, s.sql.States(positionsOf(refs), states))
	for i := range refs {
		refs[i].state = states[refs[i].position()]
	}
	return err
}

// eventDeliveries is an event with some of its deliveries, copies included, by position.
type eventDeliveries struct {
	event      *schema.Entry
	deliveries []deliveryRef
}

// readEvents returns, by position, those of the events that exist, each with the deliveries that keep
// accepts and that have not been dropped.
func (s *Store) readEvents(
	ctx context.Context, q database.Querier, positions []int64, keep func(event int64, target schema.Target) bool,
) ([]eventDeliveries, error) {
	var events, copies []schema.Entry
	err := q.Run(ctx, s.sql.EntriesAt(positions, schema.EntryFilter{EventsOnly: true}, schema.OldestFirst, &events), s.sql.CopiesOf(positions, &copies))
	if err != nil {
		return nil, err
	}
	var refs []deliveryRef
	for _, entries := range [][]schema.Entry{events, copies} {
		for i := range entries {
			for target := range entries[i].Targets() {
				if keep(entries[i].EventPosition(), target) {
					refs = append(refs, deliveryRef{entry: &entries[i], target: target})
				}
			}
		}
	}
	if err := s.readStates(ctx, q, refs); err != nil {
		return nil, err
	}
	byEvent := map[int64][]deliveryRef{}
	for _, ref := range refs {
		if ref.status() != "" {
			byEvent[ref.entry.EventPosition()] = append(byEvent[ref.entry.EventPosition()], ref)
		}
	}
	found := make([]eventDeliveries, len(events))
	for i := range events {
		found[i] = eventDeliveries{&events[i], byEvent[events[i].Position]}
	}
	return found, nil
}
