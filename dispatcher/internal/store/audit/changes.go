package audit

import (
	"context"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// AuditChange adds the line of a change that REST has made to an endpoint, and keeps the watch from adding
// another. before, which is nil for a new endpoint, may hold changes that the watch has yet to record.
//
// A namespace's changes that wait together share a transaction. With one each, the writer would limit their rate.
func (s *Trail) AuditChange(ctx context.Context, namespace string, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) error {
	group, first := s.groups.join(namespace, change{line, before, after})
	if first {
		// The others depend on this task, so it outlives its own caller's context.
		group.err = s.writer.Task(context.WithoutCancel(ctx), webhook.Scope{Namespace: namespace}, 2*auditLineRows, func(t *writer.Txn, _ *writer.NamespaceRow) error {
			changes := s.groups.seal(namespace, group)
			return updateIn(t, namespace, schema.Map(changes, func(c *change) string { return c.after.UID }), func(a *trailUpdate) {
				for i := range changes {
					a.addChange(&changes[i])
				}
			})
		})
		// A task that fails may never have run.
		s.groups.seal(namespace, group)
		close(group.done)
	}
	<-group.done
	return group.err
}

// change has the arguments of AuditChange.
type change struct {
	line   webhook.AuditLine
	before *webhook.ObservedRevision
	after  webhook.Revision
}

func (a *trailUpdate) addChange(c *change) {
	if c.before != nil {
		lines, revision := c.before.Follow(a.known[c.after.UID], a.began)
		a.lines = append(a.lines, slices.DeleteFunc(lines, c.before.Awaits)...)
		a.keep(revision)
	}
	a.lines = append(a.lines, c.line)
	next := c.after
	if known := a.known[next.UID]; known != nil {
		if known.Deleted || known.Generation > next.Generation && !next.Deleted {
			return
		}
		next.Rotations = known.Rotations
	}
	a.keep(&next)
}

// changeGroup is the changes of one transaction. err may be read once done is closed.
type changeGroup struct {
	changes []change
	done    chan struct{}
	err     error
}

// changeGroups has, for each namespace, the group whose transaction has yet to begin. The zero value is ready for use.
type changeGroups struct {
	mu   sync.Mutex
	open map[string]*changeGroup
}

// join adds a change to the namespace's open group. The first to join must commit the group.
func (g *changeGroups) join(namespace string, c change) (group *changeGroup, first bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil {
		g.open = map[string]*changeGroup{}
	}
	if group = g.open[namespace]; group == nil || len(group.changes) == MaxObservations {
		group, first = &changeGroup{done: make(chan struct{})}, true
		g.open[namespace] = group
	}
	group.changes = append(group.changes, c)
	return group, first
}

// seal lets no more changes join a group, and returns those that have.
func (g *changeGroups) seal(namespace string, group *changeGroup) []change {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[namespace] == group {
		delete(g.open, namespace)
	}
	return group.changes
}
