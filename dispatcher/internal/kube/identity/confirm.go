package identity

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// confirm is one pass. It needs the API server only if the cached Secrets do not prove that the history is the namespace's.
func (k *Keeper) confirm(ctx context.Context, name string) error {
	session, seen := k.opts.Store.Queue.Cluster().Session(), k.snapshot(name)
	binding, err := k.opts.Store.Namespaces.Check(ctx, name, ledger.Evidence{Identities: identitiesOf(seen.pages)})
	switch {
	case err != nil:
		return err
	case !binding.Exists && (!k.opts.Serves(name) || !seen.inUse && len(seen.pages) == 0):
		return nil
	case !k.opts.Serves(name):
		return webhook.ErrNamespaceUnserved
	case binding.Identity == "":
		if binding, err = k.bindLive(ctx, name); err != nil {
			return err
		}
	}
	first := seen.confirmedIn != session
	repeated, err := k.repeatPages(ctx, name, &seen, first)
	if err == nil && (first || repeated) {
		err = k.opts.StoreChanged(ctx)
	}
	if err != nil {
		return err
	}
	if first && len(seen.pages) == 0 {
		// The loss of this Secret is what will show that the namespace has been deleted, so it must exist before anything is
		// served. If it cannot be written, the mirroring pass logs that and tries again, and Delete watches the other Secrets.
		seen.identity = binding.Identity
		if err := k.mirrorPage(ctx, name, &seen, 0); errors.Is(err, webhook.ErrNamespaceGone) {
			return err
		}
	}
	var current, review bool
	k.edit(name, func(n *namespace) {
		current = n.losses == seen.losses
		if current {
			n.confirmedIn, n.identity, n.review = session, binding.Identity, n.review || first || n.identity != binding.Identity
			review = n.review
		}
	})
	if !current {
		return k.confirm(ctx, name)
	}
	if first {
		k.opts.OnChange(name)
	}
	if review {
		k.mirroring.request(name)
	}
	return nil
}

// repeatPages makes the store do what it has forgotten of the unread pages, or of all, and reports whether it had forgotten any.
func (k *Keeper) repeatPages(ctx context.Context, name string, seen *namespace, all bool) (repeated bool, err error) {
	for secret, p := range seen.pages {
		if !all && !seen.unread[secret] {
			continue
		}
		some, err := k.repeat(ctx, name, &p)
		if err != nil {
			return false, err
		}
		repeated = repeated || some
		k.edit(name, func(n *namespace) {
			if bytes.Equal(n.pages[secret].entries, p.entries) {
				delete(n.unread, secret)
			}
		})
	}
	return repeated, nil
}

func (k *Keeper) repeat(ctx context.Context, name string, p *page) (bool, error) {
	entries, err := p.decode()
	if err != nil {
		return false, err
	}
	count, err := k.opts.Store.Ledgers.Repeat(ctx, name, p.number, entries)
	if err == nil && count > 0 {
		k.opts.Logger.Info("The store lacked revocations, suspensions or erasures, as after a restore; they have been repeated",
			"namespace", name, "count", count)
	}
	return count > 0, err
}

// bindLive settles whose the history is by what the API server says now. A cached Secret could be an earlier namespace's.
func (k *Keeper) bindLive(ctx context.Context, name string) (ledger.Binding, error) {
	identities := k.opts.Store.Namespaces
	evidence, err := k.readEvidence(ctx, name)
	if errors.Is(err, webhook.ErrNamespaceGone) {
		return ledger.Binding{}, k.noteGone(ctx, name)
	} else if err != nil {
		return ledger.Binding{}, &webhook.Error{
			Kind: webhook.Unavailable, Cause: err,
			Message: "the dispatcher cannot read the namespace from Kubernetes; it needs the API server, and the right to get namespaces",
		}
	}
	binding, err := identities.Check(ctx, name, evidence)
	if err != nil || binding.Identity != "" {
		return binding, err
	}
	if binding, err = identities.Bind(ctx, name, evidence); err != nil {
		return binding, err
	}
	if len(binding.Joined) > 0 {
		k.opts.Logger.Info("The namespace's ledger has been restored, and it has its history back", "namespace", name)
	} else if binding.SetAside != "" {
		k.opts.Logger.Info(`The namespace has been made again, and starts empty; "entrega store adopt" would join it to its old history`,
			"namespace", name, "setAsideAs", binding.SetAside)
	}
	return binding, k.opts.StoreChanged(ctx)
}

// noteGone returns webhook.ErrNamespaceGone, unless the store fails.
func (k *Keeper) noteGone(ctx context.Context, name string) error {
	var wasConfirmed bool
	k.edit(name, func(n *namespace) {
		wasConfirmed = n.confirmedIn != nil
		n.confirmedIn, n.inUse = nil, false
	})
	if wasConfirmed {
		k.opts.OnChange(name)
	}
	if err := k.opts.Store.Namespaces.NoteAbsent(ctx, name); err != nil {
		return err
	}
	return webhook.ErrNamespaceGone
}

// readEvidence returns webhook.ErrNamespaceGone for a namespace that is absent, or is being deleted and has lost its ledger.
func (k *Keeper) readEvidence(ctx context.Context, name string) (ledger.Evidence, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var before, after corev1.Namespace
	var secrets corev1.SecretList
	err := k.opts.Client.Get(ctx, client.ObjectKey{Name: name}, &before)
	if err == nil {
		err = k.opts.Client.List(ctx, &secrets, client.InNamespace(name), client.MatchingLabels{endpoint.UseLabel: endpoint.UseLedger})
	}
	if err == nil {
		err = k.opts.Client.Get(ctx, client.ObjectKey{Name: name}, &after)
	}
	pages := map[string]page{}
	for i := range secrets.Items {
		if p, err := parsePage(&secrets.Items[i]); err == nil {
			pages[secrets.Items[i].Name] = p
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && after.DeletionTimestamp != nil && len(pages) == 0:
		return ledger.Evidence{}, webhook.ErrNamespaceGone
	case err == nil && before.UID != after.UID:
		return ledger.Evidence{}, fmt.Errorf("the namespace %s was made again while it was read", name)
	}
	return ledger.Evidence{UID: string(after.UID), Identities: identitiesOf(pages)}, err
}
