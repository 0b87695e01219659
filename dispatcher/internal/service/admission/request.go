// Package admission decides whether a request may begin, and bounds what it takes: it knows the caller, its rate
// limit, the request's memory and how a list is cut into pages.
package admission

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Options are all required, except Namespaces.
type Options struct {
	// Serves reports whether the dispatcher can see a namespace's endpoints.
	Serves    func(namespace string) bool
	Suspended func(namespace, tenant string) bool
	// ConfirmNamespace refuses a namespace whose history is not known to be its own; see identity.Keeper.Confirm.
	ConfirmNamespace func(namespace string) error
	// NoteUse is told of each caller whose namespace is accepted.
	NoteUse func(*auth.Principal)
	// Namespaces are those that the dispatcher is limited to.
	Namespaces []string
	Waited     fair.Observer
	Clock      clock.PassiveClock
}

// Controller admits requests, and holds the limits that they share. It is safe for concurrent use.
type Controller struct {
	opts   Options
	rates  *auth.Limiter
	memory *fair.Pool
	// lists counts the lists in progress.
	lists atomic.Int32
}

// New returns a controller.
func New(opts Options) *Controller {
	return &Controller{opts: opts, rates: auth.NewLimiter(opts.Clock), memory: fair.NewPool("request_memory", memoryBytes, opts.Waited)}
}

// Request is one caller's admitted request, which every use case takes. It is not safe for concurrent use.
type Request struct {
	// Caller makes the request, and has the scopes that are in effect.
	Caller auth.Principal
	Memory Memory

	controller *Controller
}

// Begin counts a request against its caller's rate limit. Call End once the reply is written.
func (c *Controller) Begin(caller auth.Principal) (*Request, error) {
	r := &Request{Caller: caller, Memory: Memory{pool: c.memory, owner: caller.Owner()}, controller: c}
	if err := r.checkNamespace(); err != nil {
		return nil, err
	}
	r.applySuspension()
	c.opts.NoteUse(&r.Caller)
	if err := r.CheckRate(1, 0); err != nil {
		return nil, err
	}
	return r, nil
}

// End releases the request's memory.
func (r *Request) End() {
	r.Memory.Idle()
	r.Memory.release(&r.Memory.kept, 0)
}

// Now reads the dispatcher's clock.
func (r *Request) Now() time.Time { return r.controller.opts.Clock.Now() }

// IsTenant reports whether the caller sees one tenant, and not a whole namespace.
func (r *Request) IsTenant() bool { return r.Caller.Scope.Tenant != "" }

// Require checks that the caller has a scope, and that the dispatcher can see its namespace's endpoints.
func (r *Request) Require(needed auth.Permission) error {
	if err := r.Caller.Require(needed); err != nil {
		return err
	}
	return r.CheckServed()
}

// checkNamespace keeps a caller from the history of an earlier namespace that had the same name. A Kubernetes user
// may still look into a namespace that is not served and has no history, or that has been deleted.
func (r *Request) checkNamespace() error {
	namespace, isUser := r.Caller.Scope.Namespace, r.Caller.Kind == auth.KubernetesUser
	if namespace == "" {
		return nil
	}
	if webhook.IsSetAside(namespace) {
		return webhook.Errorf(webhook.NotFound, "namespace not found; no namespace's name holds a dot")
	}
	if !isUser {
		if err := r.CheckServed(); err != nil {
			return err
		}
	}
	switch err := r.controller.opts.ConfirmNamespace(namespace); {
	case errors.Is(err, webhook.ErrNamespaceUnserved):
		return cmp.Or(r.CheckServed(), webhook.Errorf(webhook.Unavailable, "the namespace has only just been listed; try again"))
	case errors.Is(err, webhook.ErrNamespaceGone) && isUser:
		return nil
	default:
		return err
	}
}

// CheckServed refuses a namespace whose endpoints this dispatcher cannot see, since it would seem to have none.
func (r *Request) CheckServed() error {
	switch namespace := r.Caller.Scope.Namespace; {
	case r.controller.opts.Serves(namespace):
		return nil
	case len(r.controller.opts.Namespaces) > 0 && !slices.Contains(r.controller.opts.Namespaces, namespace):
		return webhook.Errorf(webhook.Forbidden, r.RedactForCaller("the dispatcher does not serve the namespace %q; see its flag --namespaces"), namespace)
	default:
		return webhook.Errorf(webhook.Unavailable, "the dispatcher cannot list the endpoints and Secrets of the namespace %q; check its RoleBinding there", namespace)
	}
}

// CheckRate counts the request as cost requests against the caller's rate limit, of which paid are counted already.
func (r *Request) CheckRate(cost, paid int) error {
	if r.Caller.RateLimit == 0 {
		return nil
	}
	wait := r.controller.rates.TakeWithBurst(r.Caller.Owner(), r.Caller.RateLimit, r.Caller.Burst, cost, paid)
	if wait == 0 {
		return nil
	}
	r.controller.opts.Waited("rate_limit", r.Caller.Owner(), 0, false)
	return &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf(
		"over this %s's rateLimit of %g requests a second; each event of a batch counts as one", r.Caller.Credential(), r.Caller.RateLimit)}
}

// RequireWholeNamespace is Require for an action that no tenant may take.
func (r *Request) RequireWholeNamespace(needed auth.Permission, action string) error {
	if err := r.Require(needed); err != nil || !r.IsTenant() {
		return err
	}
	return webhook.Errorf(webhook.Forbidden, "a tenant's %s cannot %s", r.Caller.Credential(), action)
}

func (r *Request) applySuspension() {
	if scope := r.Caller.Scope; scope.Tenant != "" && r.controller.opts.Suspended(scope.Namespace, scope.Tenant) {
		r.Caller.Suspend()
	}
}

// CheckNotSuspended is called after a wait, because the caller's tenant may have been suspended or offboarded meanwhile.
func (r *Request) CheckNotSuspended() error {
	r.applySuspension()
	if r.Caller.Suspended() {
		return r.Caller.Require(auth.Manage)
	}
	return nil
}

// NotReadyPrefix begins the error of a delivery that waits for its endpoint to be repaired.
const NotReadyPrefix = "Endpoint is not ready: "

// providerMustRepair stands for a cause that names what a tenant neither sees nor can change.
const providerMustRepair = "A setting that only the provider can change needs repair."

var (
	// flagAdvice is the clause of an error that says which flag would allow something.
	flagAdvice = regexp.MustCompile(`;[^;]* --[a-z][^;]*`)
	// addressLike is wider than IP addresses are; each match is parsed.
	addressLike = regexp.MustCompile(`(?:[0-9A-Fa-f]*:){2,}(?:[0-9A-Fa-f.]*[0-9A-Fa-f])?|\b\d{1,3}(?:\.\d{1,3}){3}\b`)
)

// RedactForTenant rewords an error or a problem so that it names no flag, Secret or private address.
func RedactForTenant(text string) string {
	if strings.Contains(text, `Secret "`) {
		if strings.HasPrefix(text, NotReadyPrefix) {
			return NotReadyPrefix + providerMustRepair
		}
		return providerMustRepair
	}
	return addressLike.ReplaceAllStringFunc(flagAdvice.ReplaceAllString(text, ""), func(match string) string {
		if address, err := netip.ParseAddr(match); err == nil && !egress.IsPublic(address) {
			return "the host's address"
		}
		return match
	})
}

// RedactForCaller returns a stored error or a problem as the caller may read it.
func (r *Request) RedactForCaller(text string) string {
	if text == "" || !r.IsTenant() {
		return text
	}
	return RedactForTenant(text)
}
