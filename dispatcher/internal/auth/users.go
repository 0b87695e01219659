package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeuser "k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// userVerdictTTL is how long a signed-in user keeps a scope that RBAC has taken away.
const userVerdictTTL = 10 * time.Second

var errAccessLost = webhook.Errorf(webhook.Unauthorized, "the user whom the token was made for has lost the right to it; ask for a new one")

// Users asks RBAC about users who have signed in. It is safe for concurrent use.
type Users struct {
	client   kubernetes.Interface
	clock    clock.PassiveClock
	reviews  singleflight.Group
	verdicts *lru.Cache
}

// NewUsers does not contact the API server.
func NewUsers(cluster *rest.Config, clk clock.PassiveClock) (*Users, error) {
	client, err := unthrottledClient(cluster)
	return &Users{client: client, clock: clk, verdicts: lru.New(maxVerdicts)}, err
}

// rbacFor adds the group that kube-apiserver gives to everyone whom it has authenticated.
func (u *Users) rbacFor(ctx context.Context, user *webhook.User, namespace string) func(group, resource, verb string) (bool, error) {
	subject := authorizationv1.SubjectAccessReviewSpec{User: user.Name, Groups: slices.Concat(user.Groups, []string{kubeuser.AllAuthenticated})}
	return askRBAC(ctx, u.client, subject, namespace)
}

func unanswered(err error) error {
	if err == nil {
		return nil
	}
	return &webhook.Error{Kind: webhook.Unavailable, Message: "the Kubernetes API did not say what the user may do", Cause: err}
}

// Review returns a user with the scopes that RBAC gives them now.
func (u *Users) Review(ctx context.Context, user *webhook.User, namespace string) (Principal, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	p, err := ScopedUser(user.Name, namespace, u.rbacFor(ctx, user, namespace))
	p.User = user
	return p, unanswered(err)
}

// MayRead is Review for the scope read alone.
func (u *Users) MayRead(ctx context.Context, user *webhook.User, namespace string) (bool, error) {
	allowed, err := rules[Read].allowedBy(u.rbacFor(ctx, user, namespace))
	return allowed, unanswered(err)
}

// NamespaceExists is needed beside Review, since a ClusterRoleBinding gives its rights under any name.
func (u *Users) NamespaceExists(ctx context.Context, name string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	_, err := u.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, unanswered(err)
}

// Narrow leaves a token that has a User only the scopes that RBAC still gives that user. With none it is Unauthorized.
func (u *Users) Narrow(ctx context.Context, caller Principal) (Principal, error) {
	current := u.recentReview(ctx, caller.User, caller.Scope.Namespace)
	if current.err != nil {
		return Principal{}, current.err
	}
	// The caller's map is shared with the cache of tokens.
	kept := map[Permission]bool{}
	for scope, granted := range caller.grants {
		if granted && current.principal.grants[scope] {
			kept[scope] = true
		}
	}
	if len(kept) == 0 {
		return Principal{}, errAccessLost
	}
	caller.grants = kept
	return caller, nil
}

// recentReview shares one review among all of a user's tokens. A failure is not kept.
func (u *Users) recentReview(ctx context.Context, user *webhook.User, namespace string) verdict {
	key := digest(sha256.Sum256(fmt.Appendf(nil, "%q %q %q", namespace, user.Name, user.Groups)))
	shared, _, _ := u.reviews.Do(string(key[:]), func() (any, error) {
		if v, known := u.verdicts.Get(key); known && u.clock.Now().Before(v.(verdict).until) {
			return v, nil
		}
		v := verdict{until: u.clock.Now().Add(userVerdictTTL)}
		// Other callers may be waiting for this review too.
		v.principal, v.err = u.Review(context.WithoutCancel(ctx), user, namespace)
		if v.err == nil {
			u.verdicts.Add(key, v)
		}
		return v, nil
	})
	return shared.(verdict)
}
