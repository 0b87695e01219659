// Package signin turns a sign-in at the OpenID provider into a console token, in three anonymous steps: Start, Finish
// and OpenNamespace. Any replica can take any step, and nothing is stored until the provider has vouched for a user.
package signin

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/tenancy"
	tenancystore "github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A replica redeems this many codes a second, and looks up as many tickets. Anonymous callers cannot be told apart, so they share it.
const stepRate, stepBurst = 10, 50

var (
	errOff     = webhook.Errorf(webhook.NotFound, "signing in is not set up; see the dispatcher's flag --oidc-issuer")
	errForeign = webhook.Errorf(webhook.Unauthorized, "the sign-in was not started here, or not by this browser; sign in again")
	errExpired = webhook.Errorf(webhook.Unauthorized, "the sign-in has taken more than %g minutes; sign in again", webhook.SignInLife.Minutes())
)

// Provider is the OpenID provider.
type Provider interface {
	SignInURL(ctx context.Context, state, nonce, verifier string) (string, error)
	Redeem(ctx context.Context, code, nonce, verifier string) (*webhook.User, error)
}

// Options are all required, except Provider. Without it every step is NotFound.
type Options struct {
	Provider Provider
	Users    *auth.Users
	Store    *tenancystore.SignIns
	// Fingerprint is a MAC under the store's secret, which all replicas share.
	Fingerprint func(texts ...string) string
	Serves      func(namespace string) bool
	Admission   *admission.Controller
	Tenancy     *tenancy.Service
	Metrics     *telemetry.Tenants
	Clock       clock.PassiveClock
}

// Service signs users in. It is safe for concurrent use.
type Service struct {
	opts  Options
	rates *auth.Limiter
}

// New returns a service.
func New(opts Options) *Service { return &Service{opts: opts, rates: auth.NewLimiter(opts.Clock)} }

// Started is a sign-in that waits for the provider. The browser keeps Verifier to itself, and goes to URL.
type Started struct{ URL, State, Verifier string }

// Start begins a sign-in.
func (s *Service) Start(ctx context.Context) (started Started, err error) {
	if s.opts.Provider == nil {
		return started, errOff
	}
	// PKCE asks for at least 43 characters, and each of these texts has 26.
	started.Verifier = rand.Text() + rand.Text()
	started.State = s.state(s.opts.Clock.Now().Add(webhook.SignInLife), started.Verifier)
	started.URL, err = s.opts.Provider.SignInURL(ctx, started.State, s.nonce(started.State), started.Verifier)
	return started, err
}

// state ties an expiry to a verifier. It travels in addresses, so it is of no use without the verifier.
func (s *Service) state(expiresAt time.Time, verifier string) string {
	expiry := strconv.FormatInt(expiresAt.Unix(), 10)
	return expiry + "." + s.opts.Fingerprint("sign-in state", expiry, verifier)
}

func (s *Service) nonce(state string) string { return s.opts.Fingerprint("sign-in nonce", state) }

// checkState returns when a sign-in expires.
func (s *Service) checkState(state, verifier string) (time.Time, error) {
	expiry, _, _ := strings.Cut(state, ".")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	expiresAt := time.Unix(seconds, 0)
	switch {
	case err != nil || !hmac.Equal([]byte(state), []byte(s.state(expiresAt, verifier))):
		return expiresAt, errForeign
	case !s.opts.Clock.Now().Before(expiresAt):
		return expiresAt, errExpired
	}
	return expiresAt, nil
}

func (s *Service) checkRate(step string) error {
	if wait := s.rates.TakeWithBurst(fair.Owner{Member: step}, stepRate, stepBurst, 1, 0); wait > 0 {
		return &webhook.Error{Kind: webhook.RateLimited, RetryAfter: wait, Message: fmt.Sprintf("over the limit of %d sign-ins a second", stepRate)}
	}
	return nil
}

// Finished is a user who has signed in, and has yet to choose a namespace.
type Finished struct {
	User *webhook.User
	// Ticket is good for one token, until the sign-in expires.
	Ticket string
	Offer  Offer
}

// Finish redeems the code with which the provider has sent the browser back.
func (s *Service) Finish(ctx context.Context, code, state, verifier string) (done Finished, err error) {
	if s.opts.Provider == nil {
		return done, errOff
	}
	defer func() { s.opts.Metrics.SignInChecked(err) }()
	expiresAt, err := s.checkState(state, verifier)
	if err != nil {
		return done, err
	}
	if code == "" {
		return done, check.Invalid("code: is required")
	}
	if err := s.checkRate("codes"); err != nil {
		return done, err
	}
	user, err := s.opts.Provider.Redeem(ctx, code, s.nonce(state), verifier)
	if err != nil {
		return done, err
	}
	ticket, err := s.opts.Store.IssueTicket(ctx, state, user, expiresAt)
	if err != nil {
		return done, err
	}
	return Finished{User: user, Ticket: ticket, Offer: s.offer(ctx, user)}, nil
}

// OpenNamespace spends a ticket on a console token. A namespace that is refused leaves the ticket for another try.
func (s *Service) OpenNamespace(ctx context.Context, ticket, namespace string) (issued tenancy.IssuedToken, err error) {
	if s.opts.Provider == nil {
		return issued, errOff
	}
	if namespace = strings.ToLower(strings.TrimSpace(namespace)); len(validation.IsDNS1123Label(namespace)) > 0 {
		return issued, check.Invalid("namespace: must be up to 63 letters, digits and dashes")
	}
	if err := s.checkRate("tickets"); err != nil {
		return issued, err
	}
	user, err := s.opts.Store.TicketUser(ctx, ticket)
	if err != nil {
		return issued, err
	}
	// RBAC is asked first, so that a user learns nothing about a namespace that is closed to them.
	caller, err := s.opts.Users.Review(ctx, user, namespace)
	if err != nil {
		return issued, err
	}
	if err := caller.Require(auth.Read); err != nil {
		return issued, err
	}
	r, err := s.opts.Admission.Begin(caller)
	if err != nil {
		return issued, err
	}
	defer r.End()
	if err := s.checkNamespace(ctx, r); err != nil {
		return issued, err
	}
	if err := s.opts.Store.SpendTicket(ctx, ticket); err != nil {
		return issued, err
	}
	return s.opts.Tenancy.CreateConsoleToken(ctx, r)
}

func (s *Service) checkNamespace(ctx context.Context, r *admission.Request) error {
	if err := r.CheckServed(); err != nil {
		return err
	}
	exists, err := s.opts.Users.NamespaceExists(ctx, r.Caller.Scope.Namespace)
	if err == nil && !exists {
		return webhook.Errorf(webhook.NotFound, "namespace %q not found", r.Caller.Scope.Namespace)
	}
	return err
}
