package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	audience      = "entrega"
	verdictTTL    = time.Minute
	maxVerdicts   = 4096
	reviewTimeout = 4 * time.Second
	// Reviews a second: of each namespace's signed tokens, and of all tokens whose signature is not known to be good.
	signedReviewRate   = 25
	unsignedReviewRate = 5
)

// rule is the RBAC that gives a scope: all of the verbs.
type rule struct {
	group, resource string
	verbs           []string
}

func (r rule) String() string {
	return fmt.Sprintf("%s on %s.%s", strings.Join(r.verbs, ", "), r.resource, r.group)
}

func (r rule) allowedBy(allows func(group, resource, verb string) (bool, error)) (bool, error) {
	for _, verb := range r.verbs {
		if allowed, err := allows(r.group, r.resource, verb); err != nil || !allowed {
			return false, err
		}
	}
	return true, nil
}

// askRBAC returns a function that asks the API server whether a subject may do something in a namespace.
func askRBAC(
	ctx context.Context, client kubernetes.Interface, subject authorizationv1.SubjectAccessReviewSpec, namespace string,
) func(group, resource, verb string) (bool, error) {
	return func(group, resource, verb string) (bool, error) {
		asked := &authorizationv1.SubjectAccessReview{Spec: subject}
		asked.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: namespace, Group: group, Resource: resource, Verb: verb}
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, asked, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

var rules = map[Permission]rule{
	Publish: {historyv1.GroupVersion.Group, "webhookevents", []string{"create"}},
	Read:    {historyv1.GroupVersion.Group, "webhookevents", []string{"list"}},
	Manage:  {entregav1.GroupVersion.Group, "webhookendpoints", []string{"create", "update", "delete"}},
}

// serviceAccounts leaves every acceptance to the API server. It checks signatures itself only to
// choose a budget, so that forged tokens cannot use up the reviews of real ones.
type serviceAccounts struct {
	client  kubernetes.Interface
	clock   clock.PassiveClock
	keys    keySet
	budgets *Limiter
	reviews singleflight.Group
	// The verdicts are kept apart, so that bad tokens never push out good ones.
	accepted, refused *lru.Cache
}

type digest [sha256.Size]byte

type verdict struct {
	principal Principal
	err       error
	until     time.Time
}

// unthrottledClient is for callers that have budgets of their own.
func unthrottledClient(cluster *rest.Config) (*kubernetes.Clientset, error) {
	config := rest.CopyConfig(cluster)
	config.QPS, config.RateLimiter = -1, nil
	return kubernetes.NewForConfig(config)
}

func newServiceAccounts(cluster *rest.Config, clk clock.PassiveClock) (*serviceAccounts, error) {
	client, err := unthrottledClient(cluster)
	if err != nil {
		return nil, err
	}
	return &serviceAccounts{
		client: client, clock: clk, keys: keySet{client: client.Discovery().RESTClient(), clock: clk},
		budgets: NewLimiter(clk), accepted: lru.New(maxVerdicts), refused: lru.New(maxVerdicts),
	}, nil
}

func (s *serviceAccounts) cached(sum digest) (verdict, bool) {
	for _, cache := range [...]*lru.Cache{s.accepted, s.refused} {
		if v, ok := cache.Get(sum); ok && s.clock.Now().Before(v.(verdict).until) {
			return v.(verdict), true
		}
	}
	return verdict{}, false
}

func (s *serviceAccounts) authenticate(ctx context.Context, token string) (Principal, error) {
	sum := digest(sha256.Sum256([]byte(token)))
	if v, ok := s.cached(sum); ok {
		return v.principal, v.err
	}
	c, ok := parseToken(token)
	switch {
	case !ok:
		return Principal{}, ErrUnknown
	case !c.claims.Audience.Contains(audience):
		return Principal{}, webhook.Errorf(webhook.Unauthorized, "the ServiceAccount token lacks the audience %s", audience)
	case !s.clock.Now().Before(c.claims.Expiry.Time()):
		return Principal{}, webhook.Errorf(webhook.Unauthorized, "the ServiceAccount token has expired; read its file again")
	}
	shared, _, _ := s.reviews.Do(string(sum[:]), func() (any, error) {
		if v, ok := s.cached(sum); ok {
			return v, nil
		}
		// Other callers may be waiting for this review too.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		return s.reviewWithinBudget(ctx, token, sum, &c), nil
	})
	v := shared.(verdict)
	return v.principal, v.err
}

// reviewWithinBudget asks the API server about a token, unless too many have been asked about, and caches the verdict.
func (s *serviceAccounts) reviewWithinBudget(ctx context.Context, token string, sum digest, c *unverifiedToken) verdict {
	signed := s.keys.signed(ctx, c)
	budget, rate := fair.Owner{}, float64(unsignedReviewRate)
	if signed {
		budget.Namespace, rate = c.namespace, signedReviewRate
	}
	if s.budgets.Take(budget, rate, 1, 0) > 0 {
		if !signed && s.keys.known() {
			return verdict{err: ErrUnknown}
		}
		return verdict{err: webhook.Errorf(webhook.Unavailable, "over the limit of %g new ServiceAccount tokens a second", rate)}
	}
	v, expires := verdict{until: s.clock.Now().Add(verdictTTL)}, c.claims.Expiry.Time()
	if expires.Before(v.until) {
		v.until = expires
	}
	v.principal, v.err = s.review(ctx, token)
	switch {
	case v.err == nil:
		v.principal.ExpiresAt = expires
		s.accepted.Add(sum, v)
	case webhook.KindOf(v.err) == webhook.Unauthorized:
		s.refused.Add(sum, v)
	default:
		v.err = &webhook.Error{Kind: webhook.Unavailable, Message: "the Kubernetes API did not review the ServiceAccount token", Cause: v.err}
	}
	return v
}

func (s *serviceAccounts) review(ctx context.Context, token string) (Principal, error) {
	review, err := s.client.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return Principal{}, err
	}
	user := &review.Status.User
	namespace, _, err := serviceaccount.SplitUsername(user.Username)
	// An authenticator that knows nothing of audiences accepts the token and returns none.
	if err != nil || !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) {
		return Principal{}, ErrUnknown
	}
	extra := map[string]authorizationv1.ExtraValue{}
	for name, values := range user.Extra {
		extra[name] = authorizationv1.ExtraValue(values)
	}
	subject := authorizationv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra}
	p, err := ScopedUser(user.Username, namespace, askRBAC(ctx, s.client, subject, namespace))
	p.Kind = ServiceAccount
	return p, err
}
