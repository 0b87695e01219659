package audit

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

// auditListPage is how many endpoints a comparison lists at once, and the most that it reads one by one.
const auditListPage = 250

// unrecorded is an endpoint whose recorded revision is not the cache's.
type unrecorded struct {
	key client.ObjectKey
	// known is nil if the trail has none.
	known *webhook.Revision
}

// compare finds what has changed while no watch showed it. It runs at the start and after a gap, never periodically.
func (a *Auditor) compare(ctx context.Context) error {
	began, err := a.opts.Store.Trail.BeginAudit(ctx)
	if err != nil {
		return err
	}
	// Both maps have an endpoint's UID as their key.
	agreed, differing := map[string]struct{}{}, map[string]unrecorded{}
	err = a.opts.Store.Trail.EachRevision(ctx, func(namespace string, known *webhook.Revision) {
		e := a.opts.Cache.ByID(known.EndpointID)
		cached := e != nil && e.UID == known.UID
		switch {
		case cached && isRecorded(e.Object(), known):
			agreed[e.UID] = struct{}{}
		case cached || !known.Deleted && a.opts.Namespaces.Serves(namespace):
			differing[known.UID] = unrecorded{client.ObjectKey{Namespace: namespace, Name: known.Name}, new(*known)}
		}
	})
	if err != nil {
		return err
	}
	for _, entry := range a.opts.Directory.Select(func(e *directory.Entry) bool { _, ok := agreed[e.UID]; return !ok }) {
		e := a.opts.Cache.ByID(entry.ID)
		if e == nil {
			continue
		}
		switch _, known := differing[e.UID]; {
		case known:
		case e.CreatedAt().Before(began.Truncate(time.Second)):
			// It predates the audit trail, so record a baseline and no line.
			a.addBaseline(ctx, e.Namespace, ObservedRevisionOf(e.Object()))
		default:
			differing[e.UID] = unrecorded{key: client.ObjectKeyFromObject(e.Object())}
		}
	}
	if len(differing) > auditListPage {
		if err := a.listUnrecorded(ctx, differing); err != nil {
			return err
		}
	}
	for uid, u := range differing {
		if err := a.readUnrecorded(ctx, uid, u); err != nil {
			return err
		}
	}
	return nil
}

func isRecorded(obj *entregav1.WebhookEndpoint, known *webhook.Revision) bool {
	request := rotationDigest(obj)
	return !known.Deleted && known.Generation == obj.Generation && (request == "" || slices.Contains(known.Rotations, request))
}

// addBaseline makes room by recording at once. A new store needs a baseline of every endpoint, and a pause after each
// thousand would stretch that over minutes.
func (a *Auditor) addBaseline(ctx context.Context, namespace string, seen webhook.ObservedRevision) {
	if !a.add(namespace, seen, maxObservationBytes/2) {
		_ = a.record(ctx) // What fails goes on waiting, and Run's next pass reports the error.
		a.addInTurn(ctx, namespace, seen)
	}
}

// addInTurn waits for room, and leaves half of it for the watch.
func (a *Auditor) addInTurn(ctx context.Context, namespace string, seen webhook.ObservedRevision) {
	for !a.add(namespace, seen, maxObservationBytes/2) && sleep.For(ctx, auditPause) {
		continue
	}
}

// addLive takes an object that was read after its revision, so that an earlier generation proves a restore.
func (a *Auditor) addLive(ctx context.Context, obj *entregav1.WebhookEndpoint, known *webhook.Revision) {
	seen := ObservedRevisionOf(obj)
	if known != nil && (obj.Generation < known.Generation || known.Deleted && obj.DeletionTimestamp == nil) {
		seen.Overrules = known.Generation
	}
	a.addInTurn(ctx, obj.Namespace, seen)
}

func (a *Auditor) readUnrecorded(ctx context.Context, uid string, u unrecorded) error {
	reading, cancel := context.WithTimeout(ctx, watch.RequestTimeout)
	defer cancel()
	obj := &entregav1.WebhookEndpoint{}
	switch err := a.opts.Client.Get(reading, u.key, obj); {
	case client.IgnoreNotFound(err) != nil:
		return err
	case string(obj.UID) == uid:
		a.addLive(ctx, obj, u.known)
	case u.known != nil:
		gone := webhook.ObservedRevision{Revision: *u.known, Awaited: []string{webhook.UnknownActor}}
		gone.Deleted = true
		a.addInTurn(ctx, u.key.Namespace, gone)
	}
	return nil
}

// listUnrecorded removes from differing those that it finds.
func (a *Auditor) listUnrecorded(ctx context.Context, differing map[string]unrecorded) error {
	for _, namespace := range a.opts.Namespaces.Watched() {
		for next, more := "", true; more; more = next != "" {
			var page entregav1.WebhookEndpointList
			listing, cancel := context.WithTimeout(ctx, 10*watch.RequestTimeout)
			err := a.opts.Client.List(listing, &page, client.InNamespace(namespace), client.Limit(auditListPage), client.Continue(next))
			cancel()
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			for i := range page.Items {
				if u, ok := differing[string(page.Items[i].UID)]; ok {
					a.addLive(ctx, &page.Items[i], u.known)
					delete(differing, string(page.Items[i].UID))
				}
			}
			next = page.Continue
		}
	}
	return nil
}
