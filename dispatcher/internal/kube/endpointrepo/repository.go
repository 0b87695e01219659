// Package endpointrepo keeps endpoints in Kubernetes. It turns a create, a change, a deletion or a rotation into
// writes of a WebhookEndpoint and its Secrets, undoes what fails halfway, and leaves alone what was set with kubectl.
package endpointrepo

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// apiTimeout bounds a call to the API server.
	apiTimeout = 5 * time.Second
	// maxUndoing is how many failed creates are retried in the background at once.
	maxUndoing = 256
)

// conflictBackoff outlasts the writes that follow a disable: the counter, the disable, its conditions and spec.active.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Options are all required.
type Options struct {
	Client    client.Client
	Cache     *watch.Cache
	Directory endpoints.Directory
	// Fingerprint is a keyed digest that is the same on every replica.
	Fingerprint func(texts ...string) string
	Clock       clock.PassiveClock
}

// Repository implements endpoints.Repository. It is safe for concurrent use.
type Repository struct {
	Options

	secrets secretStore
	// undoing has an element for each failed create that is still being removed.
	undoing chan struct{}
}

// New returns a repository, which must not be used before the cache has synced.
func New(opts Options) *Repository {
	return &Repository{Options: opts, secrets: secretStore{opts.Client}, undoing: make(chan struct{}, maxUndoing)}
}

// Get reads an endpoint from the API server.
func (r *Repository) Get(ctx context.Context, namespace, name string) (*directory.Entry, error) {
	e, err := r.Cache.Live(ctx, namespace, name)
	return entryOf(e), fromKubernetes(err)
}

// GetAfterReactivation is Get, but waits for a reactivation that has been asked for.
func (r *Repository) GetAfterReactivation(ctx context.Context, namespace, name string) (*directory.Entry, error) {
	e, err := r.getAfterReactivation(ctx, namespace, name)
	return entryOf(e), err
}

func entryOf(e *watch.Endpoint) *directory.Entry {
	if e == nil {
		return nil
	}
	return &e.Entry
}

func (r *Repository) getAfterReactivation(ctx context.Context, namespace, name string) (*watch.Endpoint, error) {
	live, err := r.Cache.Live(ctx, namespace, name)
	if err != nil || live == nil || !endpoint.ReactivationRequested(live.Object()) {
		return live, fromKubernetes(err)
	}
	return r.await(ctx, namespace, name, func(e *watch.Endpoint) bool { return e == nil || e.Activation.After(live.Activation) })
}

// getForWrite is getAfterReactivation for a write, which needs the managed fields and annotations that the cache leaves out.
func (r *Repository) getForWrite(ctx context.Context, cached *directory.Entry) (*watch.Endpoint, error) {
	e, err := r.getAfterReactivation(ctx, cached.Namespace, cached.Name)
	if err == nil && e != nil && e.Whole == nil {
		e, err = r.Cache.Live(ctx, cached.Namespace, cached.Name)
		err = fromKubernetes(err)
	}
	if err == nil && (e == nil || e.ID != cached.ID) {
		err = endpoints.NotFound(cached.ID)
	}
	return e, err
}

// await watches the cache until done accepts an endpoint's entry, which is nil while there is none.
func (r *Repository) await(ctx context.Context, namespace, name string, done func(*watch.Endpoint) bool) (*watch.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, endpoints.OperatorTimeout)
	defer cancel()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for {
		e := r.Cache.ByName(namespace, name)
		if done(e) {
			return e, nil
		}
		select {
		case <-ctx.Done():
			return nil, r.whyLate(context.WithoutCancel(ctx), namespace, name, e)
		case <-ticker.C:
		}
	}
}

// watchBehind is the cause of a wait for something that the API server has already.
const watchBehind = "this dispatcher's watch of the Kubernetes API is behind; check the API server and the network to it"

// whyLate blames the operator only if the API server has nothing that the cache lacks. cached may be nil.
func (r *Repository) whyLate(ctx context.Context, namespace, name string, cached *watch.Endpoint) error {
	live, err := r.Cache.Live(ctx, namespace, name)
	switch {
	case err != nil:
		return fromKubernetes(err)
	case live == nil || cached == nil || live.Object().ResourceVersion != cached.Object().ResourceVersion:
		return webhook.Errorf(webhook.Unavailable, "the change did not show within %s: %s", endpoints.OperatorTimeout, watchBehind)
	default:
		return webhook.Errorf(webhook.Unavailable, "the operator did not respond within %s; check that it is running", endpoints.OperatorTimeout)
	}
}

// callAPIServer runs fn under a timeout, and words its error for the caller.
func callAPIServer(ctx context.Context, c client.Client, fn func(context.Context, client.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return fromKubernetes(fn(ctx, c))
}

func (r *Repository) patch(ctx context.Context, obj client.Object, change client.Patch, opts ...client.PatchOption) error {
	return callAPIServer(ctx, r.Client, func(ctx context.Context, c client.Client) error { return c.Patch(ctx, obj, change, opts...) })
}

func lockedMergeFrom(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

// fromKubernetes words the API server's answer for a caller who may know nothing of the cluster.
func fromKubernetes(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return webhook.Errorf(webhook.NotFound, "the endpoint no longer exists")
	case apierrors.IsInvalid(err) && answered && status.ErrStatus.Details != nil:
		return refusalOfCauses(status.ErrStatus.Details.Causes)
	case apierrors.IsForbidden(err):
		return &webhook.Error{Kind: webhook.Forbidden, Message: "the cluster refused the change, for a quota, a policy or a missing permission", Cause: err}
	case apierrors.IsConflict(err):
		return &webhook.Error{Kind: webhook.Unavailable, Message: "the endpoint is being changed by someone else", Cause: err}
	default:
		return &webhook.Error{Kind: webhook.Unavailable, Message: "the Kubernetes API is unavailable", Cause: err}
	}
}

// Delete removes a REST-made endpoint with its Secrets.
func (r *Repository) Delete(ctx context.Context, by endpoints.Author, e *directory.Entry) (gone bool, err error) {
	var live *watch.Endpoint
	err = retry.OnError(conflictBackoff, apierrors.IsConflict, func() (err error) {
		if live, err = r.Cache.Live(ctx, e.Namespace, e.Name); err != nil {
			return fromKubernetes(err)
		}
		if live == nil || live.UID != e.UID {
			return endpoints.NotFound(e.ID)
		}
		if err := by.CheckPrecondition(&live.Entry); err != nil {
			return err
		}
		return r.deleteObject(ctx, by, live.Object())
	})
	if err != nil {
		return false, err
	}
	return r.finishDeletion(ctx, live.Object())
}

// DeleteAll asks for every deletion before it waits for any.
func (r *Repository) DeleteAll(ctx context.Context, by endpoints.Author, entries []*directory.Entry) error {
	var deleted []*entregav1.WebhookEndpoint
	for _, e := range entries {
		if cached := r.Cache.ByID(e.ID); cached != nil && cached.UID == e.UID {
			if err := r.deleteObject(ctx, by, cached.Object()); err != nil && webhook.KindOf(err) != webhook.NotFound {
				return err
			}
			deleted = append(deleted, cached.Object())
		}
	}
	for _, obj := range deleted {
		if _, err := r.finishDeletion(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) deleteObject(ctx context.Context, by endpoints.Author, obj *entregav1.WebhookEndpoint) error {
	only := client.Preconditions{UID: &obj.UID}
	if by.IsConditional() {
		only.ResourceVersion = &obj.ResourceVersion
	}
	err := callAPIServer(ctx, r.Client, func(ctx context.Context, c client.Client) error { return c.Delete(ctx, obj.DeepCopy(), only) })
	if err == nil {
		auditChange(ctx, by, obj, nil)
	}
	return err
}

// finishDeletion waits until the cache shows a deletion. It then removes the Secrets, unless an object of that name remains.
func (r *Repository) finishDeletion(ctx context.Context, obj *entregav1.WebhookEndpoint) (gone bool, err error) {
	left, err := r.await(ctx, obj.Namespace, obj.Name, func(now *watch.Endpoint) bool { return now == nil || now.UID != string(obj.UID) || now.Deleting })
	if err != nil {
		// The operator has no part in a deletion.
		return false, webhook.Errorf(webhook.Unavailable, "the endpoint has been deleted, but may still be sent to: %s", watchBehind)
	}
	if left != nil {
		return false, nil
	}
	r.secrets.deleteOwned(ctx, obj)
	return true, nil
}

type undoOptions struct {
	// mayAppear is true if the API server may still be working on the create.
	mayAppear bool
	// untouchedOnly keeps an endpoint that the operator has acted on, since a repeat may have been given it.
	untouchedOnly bool
}

// undoCreate removes an endpoint that its caller was not given. It goes on trying in the background
// if the API server does not answer, or may still be working on the create.
func (r *Repository) undoCreate(ctx context.Context, obj *entregav1.WebhookEndpoint, opts undoOptions) {
	var only client.Preconditions
	if obj.UID != "" {
		only.UID = &obj.UID
	}
	if opts.untouchedOnly {
		only.ResourceVersion = &obj.ResourceVersion
	}
	removed := func(ctx context.Context) bool {
		err := callAPIServer(ctx, r.Client, func(ctx context.Context, c client.Client) error { return c.Delete(ctx, obj, only) })
		gone := err == nil || webhook.KindOf(err) == webhook.NotFound && !opts.mayAppear
		if gone {
			r.secrets.deleteOwned(ctx, obj)
		}
		return gone || apierrors.IsConflict(err)
	}
	if removed(ctx) {
		return
	}
	giveUp := func() {
		klog.FromContext(ctx).Info("An endpoint whose create failed may exist", "namespace", obj.Namespace, "name", obj.Name)
		if opts.mayAppear {
			r.secrets.deleteOwned(ctx, obj)
		}
	}
	select {
	case r.undoing <- struct{}{}:
		go func() {
			defer func() { <-r.undoing }()
			done := func(ctx context.Context) (bool, error) { return removed(ctx), nil }
			if wait.PollUntilContextTimeout(ctx, 2*time.Second, undoTimeout, false, done) != nil {
				giveUp()
			}
		}()
	default:
		giveUp()
	}
}
