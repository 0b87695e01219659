package endpointrepo

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// MarkVerified writes under an optimistic lock, so an answer from one URL never verifies another.
func (r *Repository) MarkVerified(ctx context.Context, e *directory.Entry) (*directory.Entry, error) {
	var generation int64
	err := retry.OnError(conflictBackoff, apierrors.IsConflict, func() error {
		live, err := r.getForWrite(ctx, e)
		if err != nil {
			return err
		}
		if live.UID != e.UID || live.URL != e.URL {
			return webhook.Errorf(webhook.Conflict, "the URL of endpoint %s has changed since the challenge was sent", e.ID)
		}
		obj := live.Object().DeepCopy()
		generation = obj.Generation
		endpoint.SetUnverified(obj, false)
		return r.patch(ctx, obj, lockedMergeFrom(live.Object()))
	})
	if err != nil {
		return nil, err
	}
	shown, err := r.await(ctx, e.Namespace, e.Name, func(now *watch.Endpoint) bool {
		return now == nil || now.Object().Generation >= generation && (now.URL != e.URL || !now.Unverified())
	})
	if err == nil && shown == nil {
		err = endpoints.NotFound(e.ID)
	}
	return entryOf(shown), err
}
