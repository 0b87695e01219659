package auth

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	maxTokenBytes = 8 << 10
	// keySetInterval is the least time between two reads of the cluster's public keys.
	keySetInterval = 10 * time.Second
)

// algorithms are those with which Kubernetes signs tokens.
var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// unverifiedToken is what a token says of itself. It decides only whether the token is worth a review.
type unverifiedToken struct {
	jwt       *jwt.JSONWebToken
	claims    jwt.Claims
	namespace string
}

// parseToken reports false for anything but a JWT that names a ServiceAccount.
func parseToken(text string) (t unverifiedToken, ok bool) {
	if len(text) > maxTokenBytes {
		return t, false
	}
	var err error
	t.jwt, err = jwt.ParseSigned(text, algorithms)
	if err != nil || t.jwt.UnsafeClaimsWithoutVerification(&t.claims) != nil {
		return t, false
	}
	t.namespace, _, err = serviceaccount.SplitUsername(t.claims.Subject)
	return t, err == nil
}

func (t *unverifiedToken) signedBy(set *jose.JSONWebKeySet) bool {
	return set != nil && slices.ContainsFunc(set.Keys, func(key jose.JSONWebKey) bool { return t.jwt.Claims(key) == nil })
}

// keySet is the keys with which the cluster signs ServiceAccount tokens.
type keySet struct {
	client rest.Interface
	clock  clock.PassiveClock
	keys   atomic.Pointer[jose.JSONWebKeySet]

	reading sync.Mutex
	readAt  time.Time
}

func (s *keySet) known() bool { return s.keys.Load() != nil }

// signed reports whether the cluster has signed a token. Before it says no it reads the keys again,
// unless it just has, since they may have been rotated.
func (s *keySet) signed(ctx context.Context, t *unverifiedToken) bool {
	before := s.keys.Load()
	if t.signedBy(before) {
		return true
	}
	s.refresh(ctx)
	after := s.keys.Load()
	return after != before && t.signedBy(after)
}

func (s *keySet) refresh(ctx context.Context) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.clock.Since(s.readAt) < keySetInterval {
		return
	}
	var set jose.JSONWebKeySet
	text, err := s.client.Get().AbsPath("/openid/v1/jwks").SetHeader("Accept", "application/jwk-set+json").DoRaw(ctx)
	s.readAt = s.clock.Now()
	if err == nil {
		err = json.Unmarshal(text, &set)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "The cluster's public keys cannot be read, so few ServiceAccount tokens a second are reviewed")
		return
	}
	s.keys.Store(&set)
}
