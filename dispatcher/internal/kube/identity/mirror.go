package identity

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mirror is one pass that brings a namespace's Secrets up to date with the store's ledger.
func (k *Keeper) mirror(ctx context.Context, name string) (err error) {
	if err := k.Confirm(name); err != nil {
		return err
	}
	seen := k.snapshot(name)
	if seen.confirmedIn == nil {
		return nil
	}
	k.edit(name, func(n *namespace) { n.review = false })
	defer func() {
		// A page that was offered and not written no longer counts as changed.
		if err != nil {
			k.edit(name, func(n *namespace) { n.review = true })
		}
	}()
	numbers, err := k.opts.Store.Ledgers.Pages(ctx, name, !seen.review)
	if err != nil {
		return err
	}
	if seen.review {
		// This also stores the UID of a namespace that was restored, which lets it outlive a loss of its Secrets.
		if err := k.checkIdentity(ctx, name, seen.identity); err != nil {
			return err
		}
		// The first page is kept even while it is empty, for the identity.
		numbers = slices.Compact(append([]int64{0}, numbers...))
	}
	for _, number := range numbers {
		if err := k.mirrorPage(ctx, name, &seen, number); err != nil {
			return fmt.Errorf("the Secret %s: %w", secretName(seen.identity, number), err)
		}
	}
	return nil
}

// checkIdentity fails if the namespace that has the name now is not the one that was confirmed.
func (k *Keeper) checkIdentity(ctx context.Context, name, identity string) error {
	binding, err := k.bindLive(ctx, name)
	if err == nil && binding.Identity != identity {
		k.edit(name, (*namespace).voidConfirmation)
		return errUnconfirmed
	}
	return err
}

func (k *Keeper) mirrorPage(ctx context.Context, name string, seen *namespace, number int64) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: secretName(seen.identity, number)}}
	err := k.call(ctx, func(ctx context.Context) error {
		return k.opts.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists := err == nil
	stored, damage := parsePage(secret)
	if damage == nil {
		// Offering the page would hide an entry that only the Secret has.
		if repeated, err := k.repeat(ctx, name, &stored); err != nil {
			return err
		} else if repeated {
			if err := k.opts.StoreChanged(ctx); err != nil {
				return err
			}
		}
	}
	entries, err := k.opts.Store.Ledgers.Offer(ctx, name, number)
	if err != nil {
		return err
	}
	wanted, before := newPage(seen.identity, number, entries), secret.DeepCopy()
	wanted.writeTo(secret)
	switch needed := number == 0 || len(entries) > 0; {
	case !needed && exists:
		err = k.call(ctx, func(ctx context.Context) error {
			return k.opts.Client.Delete(ctx, secret, client.Preconditions{ResourceVersion: &before.ResourceVersion})
		})
	case !needed:
	case !exists:
		err = k.create(ctx, secret, seen.identity)
	case bytes.Equal(stored.entries, wanted.entries):
		return nil
	default:
		err = k.call(ctx, func(ctx context.Context) error {
			return k.opts.Client.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// Another replica has written the page, perhaps without this one's latest entry.
		return k.mirrorPage(ctx, name, seen, number)
	} else if err != nil {
		return err
	}
	return k.opts.Store.Ledgers.Prune(ctx, name, number)
}

// create must not give an earlier namespace's identity to one that has been made again since it was confirmed.
func (k *Keeper) create(ctx context.Context, secret *corev1.Secret, identity string) error {
	if err := k.checkIdentity(ctx, secret.Namespace, identity); err != nil {
		return err
	}
	return k.call(ctx, func(ctx context.Context) error { return k.opts.Client.Create(ctx, secret) })
}

func (*Keeper) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(ctx)
}
