package signin

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Each namespace that might be offered costs a review by the API server, and anyone with an account at the provider can sign in.
const (
	maxCandidates                 = 200
	candidateRate, candidateBurst = 50, 2 * maxCandidates
	reviewsAtOnce                 = 8
	offerTimeout                  = 4 * time.Second
)

// Offer is the namespaces that have a history, and that a user may read. The user may also name any other.
type Offer struct {
	Namespaces []string
	// Partial is true if some were not looked at.
	Partial bool
}

// offer never fails, since a user who knows their namespace needs no list.
func (s *Service) offer(ctx context.Context, user *webhook.User) Offer {
	ctx, cancel := context.WithTimeout(ctx, offerTimeout)
	defer cancel()
	offer, err := s.reviewCandidates(ctx, user)
	if err != nil {
		offer.Partial = true
		klog.FromContext(ctx).Error(err, "Cannot list the namespaces of a user who has signed in")
	}
	return offer
}

func (s *Service) reviewCandidates(ctx context.Context, user *webhook.User) (Offer, error) {
	known, err := s.opts.Store.KnownNamespaces(ctx)
	if err != nil {
		return Offer{}, err
	}
	known = slices.DeleteFunc(known, func(name string) bool { return !s.opts.Serves(name) })
	slices.Sort(known)
	candidates := known[:min(len(known), maxCandidates)]
	if s.rates.TakeWithBurst(fair.Owner{Member: "candidates"}, candidateRate, candidateBurst, len(candidates), 0) > 0 {
		return Offer{Partial: true}, nil
	}
	var reviews errgroup.Group
	reviews.SetLimit(reviewsAtOnce)
	open := make([]bool, len(candidates))
	for i, name := range candidates {
		reviews.Go(func() (err error) {
			if open[i], err = s.opts.Users.MayRead(ctx, user, name); open[i] {
				open[i], err = s.opts.Users.NamespaceExists(ctx, name)
			}
			return err
		})
	}
	err = reviews.Wait()
	offer := Offer{Partial: len(known) > len(candidates)}
	for i, name := range candidates {
		if open[i] {
			offer.Namespaces = append(offer.Namespaces, name)
		}
	}
	return offer, err
}
