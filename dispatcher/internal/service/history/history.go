package service

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type (
	// Period bounds a time of creation.
	Period = store.Period
	// EventQuery selects events. Its Scope counts only for a caller who sees every namespace.
	EventQuery = store.EventQuery
	// DeliveryQuery selects deliveries. Its Scope counts only for a caller who sees every namespace.
	DeliveryQuery = store.DeliveryQuery
	// AttemptQuery follows the attempts of the caller's namespace.
	AttemptQuery = store.AttemptQuery
)

const (
	// rowBytes is a record without its payload or response.
	rowBytes = 512
	// maxAttemptBytes is a record with the longest response.
	maxAttemptBytes = rowBytes + 4*webhook.MaxResponseChars
	// payloadReserve is set aside before a read. A larger payload is charged once its size is known.
	payloadReserve = 1 << 20
	// minDeliveryPart lets a page of REST's default size take one query.
	minDeliveryPart = 50
)

// EventBytes is about the memory that an event takes.
func EventBytes(e *webhook.Event) int { return rowBytes + len(e.Payload) + webhook.TagBytes(e.Tags) }

// DeliveryBytes is about the memory that a delivery takes.
func DeliveryBytes(d *webhook.Delivery) int {
	return rowBytes + len(d.Last.ResponseBody) + len(d.Error)
}

// scope is the caller's own, or the one that it asks for if it sees every namespace.
func (r *Request) scope(asked webhook.Scope) webhook.Scope {
	if r.caller.Scope.Namespace == "" {
		return asked
	}
	return r.caller.Scope
}

// checkPeriod refuses bounds that are the wrong way round.
func checkPeriod(p Period) error {
	if !p.Until.IsZero() && p.Until.Before(p.Since) {
		return webhook.Errorf(webhook.Invalid, "until: is before since")
	}
	return nil
}

func (r *Request) checkList(p Period) error {
	if err := r.caller.Require(auth.Read); err != nil {
		return err
	}
	return checkPeriod(p)
}

// beginRead sets memory aside for one record.
func (r *Request) beginRead(ctx context.Context, reserve int) error {
	if err := r.caller.Require(auth.Read); err != nil {
		return err
	}
	return r.hold(ctx, &r.work, forReplies, reserve)
}

// Delivery returns one delivery with its attempts. in counts only for a caller who sees every namespace.
func (r *Request) Delivery(ctx context.Context, in webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error) {
	if err := r.beginRead(ctx, 8*maxAttemptBytes); err != nil {
		return webhook.Delivery{}, nil, err
	}
	d, attempts, err := r.s.store.Delivery(ctx, r.scope(in), id)
	if err != nil {
		return d, nil, err
	}
	r.showDelivery(&d)
	bytes := DeliveryBytes(&d)
	for i := range attempts {
		bytes += rowBytes + len(attempts[i].ResponseBody) + len(attempts[i].URL)
		attempts[i].Error = r.shown(attempts[i].Error)
		attempts[i].ResponseBody = r.s.shownResponse(d.EndpointID, attempts[i].ResponseBody)
	}
	return d, attempts, r.hold(ctx, &r.work, forReplies, 2*bytes)
}

func planDeliveries(wanted, partBytes int) (rows, bytes int) {
	rows = min(wanted, max(partBytes/(4*rowBytes), minDeliveryPart))
	return rows, rows * maxAttemptBytes
}

// Deliveries emits a page of deliveries. The query's Field may be a pattern.
func (r *Request) Deliveries(ctx context.Context, q DeliveryQuery, emit Emit[webhook.Delivery]) (_ PageEnd, err error) {
	if err := r.checkList(q.Period); err != nil {
		return PageEnd{}, err
	}
	if q.Field, q.FieldPattern, err = parseFieldFilter(q.Field); err != nil {
		return PageEnd{}, err
	}
	q.Scope = r.scope(q.Scope)
	return pager[webhook.Delivery]{
		limit: q.Limit, cursor: q.Cursor, size: DeliveryBytes, plan: planDeliveries,
		read: func(cursor string, rows, _ int) (store.Page[webhook.Delivery], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := r.s.store.Deliveries(ctx, q)
			for i := range part.Items {
				r.showDelivery(&part.Items[i])
			}
			return part, err
		},
	}.stream(ctx, r, emit)
}

// Attempts emits a page of the attempts recorded after the cursor, each as its delivery with the attempt in Last.
func (r *Request) Attempts(ctx context.Context, q AttemptQuery, emit Emit[webhook.Delivery]) (PageEnd, error) {
	if err := r.requireWholeNamespace(auth.Read, "follow attempts"); err != nil {
		return PageEnd{}, err
	}
	q.Namespace = r.caller.Scope.Namespace
	return pager[webhook.Delivery]{
		limit: q.Limit, cursor: q.Cursor, size: DeliveryBytes, plan: planDeliveries,
		read: func(cursor string, rows, _ int) (store.Page[webhook.Delivery], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := r.s.store.Attempts(ctx, q)
			for i := range part.Items {
				d := &part.Items[i]
				d.Last.ResponseBody = r.s.shownResponse(d.EndpointID, d.Last.ResponseBody)
			}
			return part, err
		},
	}.stream(ctx, r, emit)
}

// NotReadyPrefix begins the error of a delivery that waits for its endpoint to be repaired.
const NotReadyPrefix = "Endpoint is not ready: "

// explain gives a delivery that cannot have its first attempt the cause. That is not stored, since it ends with the repair.
func (s *Service) explain(d *webhook.Delivery) {
	if d.Status != webhook.Pending || d.Last.Number > 0 || d.Error != "" {
		return
	}
	if e := s.registry.ByID(d.EndpointID); e != nil {
		if cause := fault(e); cause != "" {
			d.Error = NotReadyPrefix + cause
		}
	}
}

func (r *Request) requireWholeNamespace(needed auth.Permission, action string) error {
	if err := r.require(needed); err != nil || !r.isTenant() {
		return err
	}
	return webhook.Errorf(webhook.Forbidden, "a tenant's %s cannot %s", r.caller.Credential(), action)
}
