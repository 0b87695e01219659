package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/identity"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Request is one caller's request. Every use case is a method of it, and checks the caller's scope.
// It is not safe for concurrent use.
type Request struct {
	s      *Service
	caller auth.Principal

	// body is the request itself, work what its use case holds, and kept what its handler has copied.
	body, work, kept charge
	// waited is how long the request has waited for memory.
	waited time.Duration
}

// Begin counts a request against its caller's rate limit. Call End once the reply is written.
func (s *Service) Begin(caller auth.Principal) (*Request, error) {
	r := &Request{s: s, caller: caller}
	if err := r.checkNamespace(); err != nil {
		return nil, err
	}
	r.admit()
	if err := r.checkRate(1, 0); err != nil {
		return nil, err
	}
	return r, nil
}

// End releases the request's memory.
func (r *Request) End() {
	r.release(&r.body, 0)
	r.release(&r.work, 0)
	r.release(&r.kept, 0)
}

// MaxPayloadBytes is the size of the largest payload that may be published.
func (r *Request) MaxPayloadBytes() int { return r.s.maxPayloadBytes }

// require is the check of a use case that depends on the namespace's endpoints.
func (r *Request) require(needed auth.Permission) error {
	if err := r.caller.Require(needed); err != nil {
		return err
	}
	return r.checkServed()
}

// checkNamespace keeps a caller from the history of an earlier namespace that had the same name. A Kubernetes user
// may still look into a namespace that is not served and has no history, or that has been deleted.
func (r *Request) checkNamespace() error {
	namespace, isUser := r.caller.Scope.Namespace, r.caller.Kind == auth.KubernetesUser
	if namespace == "" {
		return nil
	}
	if webhook.IsSetAside(namespace) {
		return webhook.Errorf(webhook.NotFound, "namespace not found; no namespace's name holds a dot")
	}
	if !isUser {
		if err := r.checkServed(); err != nil {
			return err
		}
	}
	switch err := r.s.confirm(namespace); {
	case errors.Is(err, identity.ErrUnserved):
		return cmp.Or(r.checkServed(), webhook.Errorf(webhook.Unavailable, "the namespace has only just been listed; try again"))
	case errors.Is(err, identity.ErrGone) && isUser:
		return nil
	default:
		return err
	}
}

// checkServed keeps a namespace whose endpoints this dispatcher cannot see from seeming to have none.
func (r *Request) checkServed() error {
	switch namespace := r.caller.Scope.Namespace; {
	case r.s.registry.Serves(namespace):
		return nil
	case len(r.s.namespaces) > 0 && !slices.Contains(r.s.namespaces, namespace):
		return webhook.Errorf(webhook.Forbidden, r.shown("the dispatcher does not serve the namespace %q; see its flag --namespaces"), namespace)
	default:
		return webhook.Errorf(webhook.Unavailable, "the dispatcher cannot list the endpoints and Secrets of the namespace %q; check its RoleBinding there", namespace)
	}
}

func (r *Request) checkRate(cost, paid int) error {
	if r.caller.RateLimit == 0 {
		return nil
	}
	wait := r.s.rates.TakeWithBurst(r.caller.Owner(), r.caller.RateLimit, r.caller.Burst, cost, paid)
	if wait == 0 {
		return nil
	}
	r.s.telemetry.Waited("rate_limit", r.caller.Owner(), 0, false)
	return &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
		"over this %s's rateLimit of %g requests a second; each event of a batch counts as one", r.caller.Credential(), r.caller.RateLimit)}
}
