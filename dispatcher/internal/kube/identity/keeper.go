// Package identity ties each namespace in Kubernetes to its history in the store, and brings a restored store up to date.
//
// A namespace has a ledger in labelled Secrets, which a backup carries and a fresh namespace lacks. They hold a random
// identity, and the namespace's revocations, suspensions and erasures. Nothing of a namespace is shown or sent until it
// is confirmed: its history is known to be its own, and the store has done everything that the ledger records.
package identity

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	// requestTimeout bounds each call to the API server, and a caller's wait for a pass.
	requestTimeout = 3 * time.Second
	// reviewEvery is how often every ledger is compared with the store, for what a replica left undone when it died.
	reviewEvery = 5 * time.Minute
)

var errUnconfirmed = webhook.Errorf(webhook.Unavailable,
	"the dispatcher is still checking the namespace's history against its ledger, as after a restore; try again shortly")

// Options are all required.
type Options struct {
	Store  *store.Store
	Client client.Client
	// Serves reports whether the namespace's Secrets are being passed to Put.
	Serves func(namespace string) bool
	// StoreChanged is told that a namespace's tokens or suspensions may differ from those that were read. It is
	// called before the namespace counts as confirmed.
	StoreChanged func(context.Context) error
	// OnChange is told that a namespace has become confirmed, or is no longer.
	OnChange func(namespace string)
	Logger   logr.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	opts                  Options
	confirming, mirroring *passes
	logThrottle           rate.Sometimes

	mu         sync.RWMutex
	namespaces map[string]*namespace
}

// namespace is what the keeper knows of one. It is guarded by the keeper's mutex.
type namespace struct {
	// pages has the ledger's Secrets by name. unread names those that have not been compared with the store.
	pages  map[string]page
	unread map[string]bool
	// inUse is true of a namespace that needs a ledger even before it has history.
	inUse bool
	// confirmedIn is nil, or the store's session in which it was confirmed. Another session may be with a restored database.
	confirmedIn store.Session
	// identity is the one that it had at its latest confirmation.
	identity string
	// losses counts the times that an identity has left its Secrets, which voids a confirmation that is under way.
	losses int
	// review asks the next mirroring pass to look at every page, and not only at those that have changed.
	review bool
}

// voidConfirmation also voids one that is under way. The count must outlive the last page, so the namespace stays in
// use until a pass has found it gone.
func (n *namespace) voidConfirmation() { n.confirmedIn, n.losses, n.inUse = nil, n.losses+1, true }

// New does not use the store or the API server.
func New(opts Options) *Keeper {
	return &Keeper{
		opts: opts, confirming: newPasses(), mirroring: newPasses(), namespaces: map[string]*namespace{},
		logThrottle: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// edit runs fn under the mutex.
func (k *Keeper) edit(name string, fn func(*namespace)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n := k.namespaces[name]
	if n == nil {
		n = &namespace{pages: map[string]page{}, unread: map[string]bool{}}
		k.namespaces[name] = n
	}
	fn(n)
	if len(n.pages) == 0 && !n.inUse && n.identity == "" {
		delete(k.namespaces, name)
	}
}

// Put takes a Secret that is labelled as a ledger's from the watch.
func (k *Keeper) Put(secret *corev1.Secret) {
	p, err := parsePage(secret)
	if err != nil {
		k.opts.Logger.Error(err, "A ledger's Secret is ignored", "namespace", secret.Namespace, "secret", secret.Name)
		k.Remove(client.ObjectKeyFromObject(secret))
		return
	}
	k.replace(client.ObjectKeyFromObject(secret), &p)
}

// Remove is told of a Secret that is not, or is no longer, a ledger's.
func (k *Keeper) Remove(key client.ObjectKey) {
	k.mu.RLock()
	n := k.namespaces[key.Namespace]
	known := n != nil && n.pages[key.Name].identity != ""
	k.mu.RUnlock()
	if known {
		k.replace(key, nil)
	}
}

// Delete is told of any Secret that has left the watch. While a namespace has no ledger, as when a quota refuses it,
// that is the only sign that the namespace may have been deleted, so it is confirmed again.
func (k *Keeper) Delete(key client.ObjectKey) {
	k.mu.Lock()
	n := k.namespaces[key.Namespace]
	hasNoLedger := n != nil && len(n.pages) == 0
	if hasNoLedger {
		n.voidConfirmation()
	}
	k.mu.Unlock()
	if !hasNoLedger {
		k.Remove(key)
		return
	}
	k.opts.OnChange(key.Namespace)
	k.confirming.request(key.Namespace)
}

func (k *Keeper) replace(key client.ObjectKey, p *page) {
	var lost bool
	k.edit(key.Namespace, func(n *namespace) {
		before, known := n.pages[key.Name]
		if p == nil {
			delete(n.pages, key.Name)
			n.review = true
		} else {
			n.pages[key.Name], n.unread[key.Name] = *p, true
		}
		lost = known && !slices.Contains(identitiesOf(n.pages), before.identity)
		if lost {
			n.voidConfirmation()
		}
	})
	if lost {
		k.opts.OnChange(key.Namespace)
	}
	k.confirming.request(key.Namespace)
}

// Expect begins to confirm a namespace that has a key or an endpoint, so that it is served even if the API server
// is down at its first request. It never blocks, and may precede the store's start.
func (k *Keeper) Expect(name string) {
	k.mu.RLock()
	n := k.namespaces[name]
	expected := n != nil && n.inUse
	k.mu.RUnlock()
	if !expected {
		k.edit(name, func(n *namespace) { n.inUse = true })
		k.confirming.request(name)
	}
}

func (k *Keeper) isConfirmed(name string) bool {
	session := k.opts.Store.Queue.Cluster().Session()
	k.mu.RLock()
	defer k.mu.RUnlock()
	n := k.namespaces[name]
	return n != nil && n.confirmedIn == session
}

// Identity returns the one that a namespace had when it was last confirmed, or "". It changes if the namespace is made again.
func (k *Keeper) Identity(name string) string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if n := k.namespaces[name]; n != nil {
		return n.identity
	}
	return ""
}

// Confirmed never blocks. If it reports false, a confirmation begins, and OnChange follows it.
func (k *Keeper) Confirmed(name string) bool {
	confirmed := k.isConfirmed(name)
	if !confirmed {
		k.confirming.request(name)
	}
	return confirmed
}

// Confirm returns nil for a namespace that is confirmed, or that has nothing to confirm: no history, key or endpoint.
// It waits a few seconds at most. A history that is set aside has no namespace, and gets webhook.ErrNamespaceGone.
func (k *Keeper) Confirm(name string) error {
	if webhook.IsSetAside(name) {
		return webhook.ErrNamespaceGone
	}
	if k.isConfirmed(name) && k.opts.Serves(name) {
		return nil
	}
	return await(context.Background(), k.confirming.request(name))
}

// ConfirmUnlessGone precedes a write about a namespace's endpoints, which must not reach an earlier namespace's
// history. A namespace that has been deleted has no successor yet, so it passes.
func (k *Keeper) ConfirmUnlessGone(name string) error {
	if err := k.Confirm(name); !errors.Is(err, webhook.ErrNamespaceGone) {
		return err
	}
	return nil
}

// Record writes what the store has just added to a namespace's ledger to Kubernetes. If that takes more than a few
// seconds or fails, it goes on in the background: a revocation must hold even while the API server is down.
func (k *Keeper) Record(ctx context.Context, name string) {
	_ = await(ctx, k.mirroring.request(name))
}

func await(ctx context.Context, p *pass) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return errUnconfirmed
	}
}

// Run confirms namespaces and keeps their ledgers until ctx ends. The store must have started, and the Secrets been listed.
func (k *Keeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		k.confirming.run(ctx, k.logged("Cannot tell whether a namespace's history is its own; it is not served until then", k.confirm))
	})
	loops.Go(func() {
		k.mirroring.run(ctx, k.logged("Cannot write a namespace's ledger; a restore could undo its latest revocations and erasures", k.mirror))
	})
	for {
		pause := reviewEvery
		if err := k.reviewAll(ctx); err != nil {
			pause = time.Second
		}
		if !sleep.For(ctx, pause) {
			return
		}
	}
}

func (k *Keeper) reviewAll(ctx context.Context) error {
	names, err := k.opts.Store.Namespaces.Names(ctx)
	for _, name := range names {
		k.edit(name, func(n *namespace) { n.review = true })
		k.confirming.request(name)
	}
	return err
}

// logged wraps a pass so that it is logged and run again after any error but a refusal of the namespace.
func (k *Keeper) logged(failure string, work func(context.Context, string) error) func(context.Context, string) (bool, error) {
	return func(ctx context.Context, name string) (bool, error) {
		err := work(ctx, name)
		if err == nil || errors.Is(err, webhook.ErrNamespaceGone) || errors.Is(err, webhook.ErrNamespaceUnserved) || ctx.Err() != nil {
			return false, err
		}
		k.logThrottle.Do(func() { k.opts.Logger.Error(err, failure, "namespace", name) })
		return true, err
	}
}

// snapshot returns a copy of what is known of a namespace.
func (k *Keeper) snapshot(name string) (copied namespace) {
	k.edit(name, func(n *namespace) {
		copied = *n
		copied.pages, copied.unread = maps.Clone(n.pages), maps.Clone(n.unread)
	})
	return copied
}
