package history

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// outageStep is how many deliveries one query of the search for an outage reads.
	outageStep    = 100
	outageTimeout = 10 * time.Second
	// successSearchTime is how long one call looks for the success before an outage. A call within
	// successMarkLifetime goes on from there.
	successSearchTime   = 2 * time.Second
	successMarkLifetime = 5 * time.Minute
)

// outageStart returns when the first failed delivery of an endpoint's latest outage was made, or zero if none has failed.
// An outage ends at the newest failed delivery, and goes back to the last one that succeeded at once. It is read
// from the history because the counter forgets it at a reactivation, and copies do not count, so recovering does not move it.
// Nor does a cancelled delivery count. If the search is unfinished, the time is zero and the next call goes on with it.
func (s *Service) outageStart(ctx context.Context, r *admission.Request, e *directory.Entry) (_ time.Time, unfinished bool, _ error) {
	if err := r.Memory.HoldForReply(ctx, outageStep*maxAttemptBytes); err != nil {
		return time.Time{}, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, outageTimeout)
	defer cancel()
	q := DeliveryQuery{Scope: r.Caller.Scope, EndpointID: e.ID, Status: webhook.Failed, Limit: outageStep}
	first, err := s.newestDelivery(ctx, q, isOriginal)
	if err != nil || first.IsZero() {
		return time.Time{}, false, err
	}
	if q.Since, unfinished, err = s.lastSuccess(ctx, r.Caller.Scope, e.ID, first); err != nil || unfinished {
		return time.Time{}, unfinished, err
	}
	// Lists go newest first, so the oldest failure since then is found by bisection. None is older than lower.
	lower := time.UnixMicro(max(q.Since.UnixMicro(), 0))
	for q.Limit = 1; err == nil && lower.Before(first); {
		q.Until = lower.Add((first.Sub(lower) / 2).Truncate(time.Microsecond) + time.Microsecond)
		var found time.Time
		if found, err = s.newestDelivery(ctx, q, isOriginal); found.IsZero() || !found.Before(first) {
			lower = q.Until
		} else {
			first = found
		}
	}
	return first, false, err
}

func isOriginal(d *webhook.Delivery) bool {
	return d.RedeliveryOf == "" && d.Error != webhook.MessageCancelled
}

func hadOneAttempt(d *webhook.Delivery) bool { return isOriginal(d) && d.Last.Number == 1 }

// lastSuccess returns when the last delivery before a time that succeeded at once was made, or zero. Successes have no
// index, so the search passes every delivery of the outage, which can take many calls.
func (s *Service) lastSuccess(ctx context.Context, scope webhook.Scope, endpointID string, before time.Time) (_ time.Time, unfinished bool, _ error) {
	began, key := s.Clock.Now(), successSearch{scope, endpointID}
	q := DeliveryQuery{Scope: scope, EndpointID: endpointID, Status: webhook.Succeeded, Limit: outageStep}
	mark, resumed := s.successMarks.get(key, began)
	if !resumed || mark.until.After(before) {
		mark = successMark{until: before}
	}
	if mark.until.Before(before) {
		// More deliveries have failed since the search began, and there may be a success among them.
		q.Period = Period{Since: mark.until, Until: before}
		if at, err := s.newestDelivery(ctx, q, hadOneAttempt); err != nil || !at.IsZero() {
			return at, false, err
		}
	}
	q.Period = Period{Until: mark.until}
	for {
		q.Cursor = mark.cursor
		page, err := s.Records.Deliveries(ctx, q)
		if at := newestIn(page, hadOneAttempt); err != nil || !at.IsZero() || !page.HasMore {
			return at, false, err
		}
		mark.cursor, mark.reachedAt = page.NextCursor, s.Clock.Now()
		if mark.reachedAt.Sub(began) >= successSearchTime {
			s.successMarks.save(key, mark)
			return time.Time{}, true, nil
		}
	}
}

// newestDelivery returns when the newest delivery that counts was made, or zero.
func (s *Service) newestDelivery(ctx context.Context, q DeliveryQuery, counts func(*webhook.Delivery) bool) (time.Time, error) {
	for {
		page, err := s.Records.Deliveries(ctx, q)
		if at := newestIn(page, counts); err != nil || !at.IsZero() || !page.HasMore {
			return at, err
		}
		q.Cursor, q.Limit = page.NextCursor, outageStep
	}
}

func newestIn(page store.Page[webhook.Delivery], counts func(*webhook.Delivery) bool) time.Time {
	for i := range page.Items {
		if counts(&page.Items[i]) {
			return page.Items[i].CreatedAt
		}
	}
	return time.Time{}
}

// successSearch has the scope because a tenant sees fewer of an endpoint's deliveries than the provider does.
type successSearch struct {
	scope      webhook.Scope
	endpointID string
}

// successMark is how far a search of the deliveries before until had got when its time ran out.
type successMark struct {
	until     time.Time
	cursor    string
	reachedAt time.Time
}

func (m successMark) expired(now time.Time) bool {
	return now.Sub(m.reachedAt).Abs() > successMarkLifetime
}

// successMarks stays small, since each mark takes seconds of searching and lasts minutes. A lost one only repeats work.
// The zero value is ready, and safe for concurrent use.
type successMarks struct {
	mu    sync.Mutex
	saved map[successSearch]successMark
}

func (m *successMarks) get(key successSearch, now time.Time) (successMark, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.saved, func(_ successSearch, mark successMark) bool { return mark.expired(now) })
	mark, found := m.saved[key]
	return mark, found
}

func (m *successMarks) save(key successSearch, mark successMark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.saved == nil {
		m.saved = map[successSearch]successMark{}
	}
	m.saved[key] = mark
}
