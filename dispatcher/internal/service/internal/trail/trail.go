// Package trail writes the audit trail for the use cases.
package trail

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Store is the part of the store that adds audit lines.
type Store interface {
	Audit(ctx context.Context, namespace string, line webhook.AuditLine) error
	AuditChange(ctx context.Context, namespace string, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) error
	AuditHourly(ctx context.Context, namespace string, line webhook.AuditLine, tenants []string) error
	Announce(ctx context.Context, namespace string, line webhook.AuditLine) error
	CheckAuditRoom(ctx context.Context, scope webhook.Scope) error
}

// Trail adds lines in a caller's name, even if the caller has left.
type Trail struct{ Store Store }

// CheckRoom refuses a tenant whose trail is full. Call it before whatever adds a line.
func (t Trail) CheckRoom(ctx context.Context, by *auth.Principal) error {
	if by.Scope.Tenant == "" {
		return nil
	}
	return t.Store.CheckAuditRoom(ctx, by.Scope)
}

// Record adds a line.
func (t Trail) Record(ctx context.Context, by *auth.Principal, line webhook.AuditLine) error {
	return t.Store.Audit(context.WithoutCancel(ctx), by.Scope.Namespace, withActor(line, by))
}

// RecordOrLog only logs a failure. It is for what cannot be undone, since the caller must hear that it was done.
func (t Trail) RecordOrLog(ctx context.Context, by *auth.Principal, line webhook.AuditLine) {
	logFailure(ctx, by, line, t.Record(ctx, by, line))
}

// RecordChange is RecordOrLog for a change of an endpoint. before is nil for a create.
func (t Trail) RecordChange(ctx context.Context, by *auth.Principal, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) {
	logFailure(ctx, by, line, t.Store.AuditChange(context.WithoutCancel(ctx), by.Scope.Namespace, withActor(line, by), before, after))
}

// Announce says that the caller is about to make a line's change in Kubernetes, with the plugin.
func (t Trail) Announce(ctx context.Context, by *auth.Principal, line webhook.AuditLine) error {
	return t.Store.Announce(ctx, by.Scope.Namespace, withActor(line, by))
}

// RecordPayloadsRead records that the team has read payloads of some tenants. A tenant who reads its own leaves no line.
// A failure is only logged, so that the history can still be read while the store takes no writes.
func (t Trail) RecordPayloadsRead(ctx context.Context, by *auth.Principal, namespace string, tenants ...string) {
	if by.Scope.Tenant == "" {
		line := withActor(webhook.AuditLine{Action: webhook.PayloadsRead}, by)
		logFailure(ctx, by, line, t.Store.AuditHourly(context.WithoutCancel(ctx), namespace, line, tenants))
	}
}

func withActor(line webhook.AuditLine, by *auth.Principal) webhook.AuditLine {
	line.Actor, line.ByTenant = by.Actor(), by.Scope.Tenant != ""
	switch {
	case by.Kind == auth.TenantToken:
		line.ActorLabel = by.TokenName
	case by.User != nil:
		line.ActorLabel = by.User.DisplayName
	}
	return line
}

func logFailure(ctx context.Context, by *auth.Principal, line webhook.AuditLine, err error) {
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot add a line to the audit trail", "namespace", by.Scope.Namespace,
			"actor", by.Actor(), "action", line.Action, "tenant", line.Tenant, "endpoint", line.EndpointID)
	}
}
