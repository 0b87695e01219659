package service

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// AuditQuery selects lines of the caller's audit trail. Its Scope does not count.
type AuditQuery = store.AuditQuery

// hiddenValue stands in changes for what is kept in a Secret.
const hiddenValue = "[hidden]"

// auditLineReserve is set aside for each line before a read. A larger one is charged once its size is known.
const auditLineReserve = 8 * rowBytes

func (r *Request) byCaller(line webhook.AuditLine) webhook.AuditLine {
	line.Actor, line.ByTenant = r.caller.Actor(), r.isTenant()
	return line
}

// checkAuditRoom precedes whatever a tenant may do that adds a line.
func (r *Request) checkAuditRoom(ctx context.Context) error {
	if !r.isTenant() {
		return nil
	}
	return r.s.store.CheckAuditRoom(ctx, r.caller.Scope)
}

// audit records a line for the caller, even if the caller has left.
func (r *Request) audit(ctx context.Context, line webhook.AuditLine) error {
	return r.s.store.Audit(context.WithoutCancel(ctx), r.caller.Scope.Namespace, r.byCaller(line))
}

// auditDone is audit for what cannot be taken back, so that the caller must hear that it has been done.
func (r *Request) auditDone(ctx context.Context, line webhook.AuditLine) {
	r.logUnaudited(ctx, line, r.audit(ctx, line))
}

func (r *Request) logUnaudited(ctx context.Context, line webhook.AuditLine, err error) {
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot add a line to the audit trail", "namespace", r.caller.Scope.Namespace,
			"actor", r.caller.Actor(), "action", line.Action, "tenant", line.Tenant, "endpoint", line.EndpointID)
	}
}

// auditEndpoint records that the caller has created (before is nil), deleted (after is nil) or changed an
// endpoint. secretKeys names the settings that went into a Secret. The watch holds its own line back for a few
// seconds, so this must follow the write at once. If it fails, that line takes its place.
func (r *Request) auditEndpoint(ctx context.Context, before, after *entregav1.WebhookEndpoint, secretKeys ...string) {
	var seen *webhook.ObservedRevision
	var from webhook.Settings
	var next webhook.Revision
	action := webhook.EndpointCreated
	if before != nil {
		seen = new(registry.ObservedRevisionOf(before))
		action, from, next = webhook.EndpointDeleted, seen.Settings, seen.Revision
		next.Deleted, next.Settings = true, nil
	}
	if after != nil {
		if next = registry.RevisionOf(after); before != nil {
			action = webhook.EndpointUpdated
		}
	}
	line := webhook.AuditLine{Action: action, Tenant: next.Tenant, EndpointID: next.EndpointID, Changes: from.ChangesTo(next.Settings)}
	if slices.Contains(secretKeys, "secret") {
		line.Changes.With("secret", nil, hiddenValue)
	}
	for _, kind := range credentialKinds {
		from, to := kind.audited(before), kind.audited(after)
		if cleared := after != nil && from != nil && to == nil; cleared || slices.Contains(secretKeys, kind.key) {
			line.Changes.With(kind.key, from, to)
		}
	}
	if len(line.Changes) > 0 {
		r.logUnaudited(ctx, line, r.s.store.AuditChange(context.WithoutCancel(ctx), r.caller.Scope.Namespace, r.byCaller(line), seen, next))
	}
}

// AuditLineBytes is about the memory that a line takes.
func AuditLineBytes(l *webhook.AuditLine) int {
	bytes := rowBytes
	for key, change := range l.Changes {
		bytes += 64 + len(key) + len(change.From) + len(change.To)
	}
	return bytes
}

// AuditLines emits a page of the audit trail, newest first.
func (r *Request) AuditLines(ctx context.Context, q AuditQuery, emit Emit[webhook.AuditLine]) (PageEnd, error) {
	if err := r.checkList(q.Period); err != nil {
		return PageEnd{}, err
	}
	q.Scope = r.caller.Scope
	return pager[webhook.AuditLine]{
		limit: q.Limit, cursor: q.Cursor, size: AuditLineBytes,
		plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/auditLineReserve)
			return rows, rows * auditLineReserve
		},
		read: func(cursor string, rows, _ int) (store.Page[webhook.AuditLine], error) {
			q.Cursor, q.Limit = cursor, rows
			part, err := r.s.store.AuditLines(ctx, q)
			if q.Scope.Tenant != "" {
				for i := range part.Items {
					part.Items[i] = part.Items[i].ForTenant()
				}
			}
			return part, err
		},
	}.stream(ctx, r, emit)
}
