package audit

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// RecentActLife is how long AuditHourly remembers a line.
	RecentActLife = time.Hour
	// announcementLife covers the time from the plugin's announcement until the watch has shown its change.
	announcementLife = time.Minute
)

// within returns the times from an age ago until now. It leaves out what a wrong clock has dated ahead.
func within(age time.Duration, now time.Time) schema.Span {
	return schema.Span{After: schema.Micros(now.Add(-age)), Last: schema.Micros(now.Add(schema.ClockTolerance))}
}

// AuditHourly adds a copy of a line for each of some tenants, unless that has one with the same actor and action from the last hour.
func (s *Trail) AuditHourly(ctx context.Context, namespace string, line webhook.AuditLine, tenants []string) error {
	scope := webhook.Scope{Namespace: namespace}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(tenants))), writer.TaskRows) {
		act := schema.Act{Namespace: namespace, Actor: line.Actor, Action: line.Action, Subjects: some}
		// Nearly every call finds that it has nothing to write.
		act, err := withoutRecent(s.db.Search(ctx, scope).Log, act, s.db.Clock.Now())
		if err == nil && len(act.Subjects) > 0 {
			err = s.writer.Task(ctx, scope, auditLineRows*len(act.Subjects), func(t *writer.Txn, _ *writer.NamespaceRow) error {
				return addUnlessRecent(t, act, line)
			})
		}
		if err != nil {
			return database.Unavailable(err)
		}
	}
	return nil
}

func withoutRecent(log reader.Log, act schema.Act, now time.Time) (schema.Act, error) {
	var recent []string
	err := log.Run(log.SQL.ActedOn(act, within(RecentActLife, now), &recent))
	act.Subjects = slices.DeleteFunc(slices.Clone(act.Subjects), func(subject string) bool { return slices.Contains(recent, subject) })
	return act, err
}

func addUnlessRecent(t *writer.Txn, act schema.Act, line webhook.AuditLine) error {
	act, err := withoutRecent(t.Log(), act, t.Now)
	if err != nil || len(act.Subjects) == 0 {
		return err
	}
	if err := t.SQL.SaveAct(t.Ctx, t.Tx, act, t.Now); err != nil {
		return err
	}
	return updateIn(t, act.Namespace, nil, func(a *trailUpdate) {
		for _, line.Tenant = range act.Subjects {
			a.lines = append(a.lines, line)
		}
	})
}

// Announce notes that a line's actor is about to take its action on its endpoint, with the plugin and in Kubernetes.
// It adds no line. The one that the watch adds, if the change is made, then names the actor in place of the plugin.
func (s *Trail) Announce(ctx context.Context, namespace string, line webhook.AuditLine) error {
	act := schema.Act{Namespace: namespace, Actor: line.Actor, Action: line.Action, Subjects: []string{line.EndpointID}}
	return s.writer.Task(ctx, webhook.Scope{Namespace: namespace}, 1, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		return t.SQL.SaveAct(t.Ctx, t.Tx, act, t.Now)
	})
}

// nameAnnouncer gives a line of the plugin's to whoever announced it. If several did, it cannot be told who made the change.
func nameAnnouncer(t *writer.Txn, namespace string, line *webhook.AuditLine) error {
	if line.Actor != webhook.PluginActor {
		return nil
	}
	var actors []string
	err := t.Run(t.SQL.TakeActors(namespace, line.Action, line.EndpointID, within(announcementLife, t.Now), &actors))
	if len(actors) == 1 {
		line.Actor = actors[0]
	}
	return err
}
