package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// PastAttemptQuery names one attempt of a delivery.
type PastAttemptQuery struct {
	Scope      webhook.Scope
	DeliveryID string
	// Number is 0 for the latest attempt.
	Number int
	// Reserve is told the size of the payloads before they are read. Its error ends the query.
	Reserve func(bytes int) error
}

// PastAttempt returns what an attempt's request was made from. It is NotFound if there has been no such attempt,
// and a Conflict if the store does not have all of it.
func (s *History) PastAttempt(ctx context.Context, q PastAttemptQuery) (webhook.PastAttempt, error) {
	past, err := (&pastAttemptRead{s.db.Search(ctx, q.Scope), q}).read()
	return past, database.Unavailable(err)
}

type pastAttemptRead struct {
	search *reader.Search
	query  PastAttemptQuery
}

func (r *pastAttemptRead) read() (past webhook.PastAttempt, err error) {
	ref, err := r.search.FindDelivery(r.query.Scope, r.query.DeliveryID)
	if err != nil {
		return past, err
	}
	made := ref.State.Attempts
	number := cmp.Or(r.query.Number, made)
	if made == 0 {
		return past, webhook.Errorf(webhook.NotFound, "delivery %s has had no attempt, so it has sent nothing", r.query.DeliveryID)
	} else if number > made {
		return past, webhook.Errorf(webhook.NotFound, "attempt: the latest of delivery %s is number %d", r.query.DeliveryID, made)
	}
	members, attempts := []reader.DeliveryRef{ref}, map[int]webhook.Attempt{}
	endpoints, err := r.search.EndpointsOf(members, r.search.SQL.AttemptDetails(ref.Position(), ref.Target.Endpoint, number, attempts))
	if err != nil || len(endpoints) == 0 || len(attempts) == 0 {
		return past, cmp.Or(err, reader.DeliveryNotFound(r.query.DeliveryID))
	}
	past.Attempt, past.EndpointID = attempts[number], endpoints[ref.Target.Endpoint].ID
	if past.Sent.Shape == nil {
		return past, webhook.Errorf(webhook.Conflict,
			"the request of attempt %d is not on record: it was made before requests were recorded, or its settings have been erased", number)
	}
	if past.Sent.Batch != nil {
		if past.Sent.Batch, members, err = r.batchOf(&ref, &past.Attempt); err != nil {
			return past, err
		}
	}
	past.Jobs, err = r.jobsOf(members)
	return past, err
}

func incompleteBatch() error {
	return webhook.Errorf(webhook.Conflict, "the request cannot be shown: another event of its batch has been erased, has expired or is not the caller's to see")
}

// batchOf returns the first member's record of the batch that an attempt was part of, and all of the members.
func (r *pastAttemptRead) batchOf(ref *reader.DeliveryRef, a *webhook.Attempt) (*webhook.SentBatch, []reader.DeliveryRef, error) {
	link, attempts := a.Sent.Batch, map[int]webhook.Attempt{}
	first := ref.Position() - link.FirstOffset
	if err := r.search.Run(r.search.SQL.AttemptDetails(first, ref.Target.Endpoint, 0, attempts)); err != nil {
		return nil, nil, err
	}
	lead := attempts[link.FirstAttempt]
	whole := lead.Sent.Batch
	if whole == nil || !lead.StartedAt.Equal(a.StartedAt) || !slices.Contains(whole.Offsets, link.FirstOffset) {
		return nil, nil, incompleteBatch()
	}
	members, err := r.search.Refs(schema.Map(whole.Offsets, func(offset *int64) int64 { return first + *offset }))
	scope := r.query.Scope
	unseen := func(m reader.DeliveryRef) bool {
		return reader.Hidden(scope, m.Entry) || scope.Tenant != "" && m.Entry.Tenant != scope.Tenant
	}
	if err != nil || len(members) < len(whole.Offsets) || slices.ContainsFunc(members, unseen) {
		return nil, nil, cmp.Or(err, incompleteBatch())
	}
	return whole, members, nil
}

func (r *pastAttemptRead) jobsOf(members []reader.DeliveryRef) ([]webhook.Job, error) {
	size := 0
	for i := range members {
		size += members[i].Entry.Size
	}
	if err := r.query.Reserve(size); err != nil {
		return nil, err
	}
	events := schema.Map(members, func(m *reader.DeliveryRef) int64 { return m.Entry.EventPosition() })
	payloads, err := r.search.Payloads(events)
	if err != nil {
		return nil, err
	}
	jobs := make([]webhook.Job, len(members))
	for i, m := range members {
		payload, exists := payloads[events[i]]
		if !exists {
			return nil, webhook.Errorf(webhook.Conflict, "the request cannot be shown: an event in it has just been removed")
		}
		jobs[i] = reader.JobOf(r.search.DB.Codec, m.Entry, payload)
		jobs[i].DeliveryID = r.search.DB.Codec.DeliveryID(m.Entry, m.Target)
	}
	return jobs, nil
}
