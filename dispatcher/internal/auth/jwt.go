package auth

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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

var base64URL = base64.RawURLEncoding.Strict()

// claimed is what a token says of itself. It decides only whether the token is worth a review.
type claimed struct {
	namespace         string
	audiences         []string
	expires           time.Time
	signed, signature []byte
}

// parseToken reports false for anything but a JWT that names a ServiceAccount.
func parseToken(token string) (c claimed, ok bool) {
	if len(token) > maxTokenBytes || strings.Count(token, ".") != 2 {
		return c, false
	}
	parts := strings.Split(token, ".")
	var claims struct {
		Sub string
		Aud json.RawMessage
		Exp int64
	}
	text, err := base64URL.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &claims) != nil {
		return c, false
	}
	if c.signature, err = base64URL.DecodeString(parts[2]); err != nil {
		return c, false
	}
	// A JWT's audience is a list, or one string.
	if only := ""; json.Unmarshal(claims.Aud, &c.audiences) != nil && json.Unmarshal(claims.Aud, &only) == nil {
		c.audiences = []string{only}
	}
	c.expires, c.signed = time.Unix(claims.Exp, 0), []byte(parts[0]+"."+parts[1])
	c.namespace, _, err = serviceaccount.SplitUsername(claims.Sub)
	return c, err == nil
}

// publicKey is a JSON Web Key, of the kinds that Kubernetes signs with.
type publicKey struct{ Kty, Crv, N, E, X, Y string }

func (k publicKey) verifies(c *claimed) bool {
	decode := func(text string) []byte {
		raw, _ := base64URL.DecodeString(text) // A damaged key verifies nothing.
		return raw
	}
	number := func(raw []byte) *big.Int { return new(big.Int).SetBytes(raw) }
	sum := sha256.Sum256(c.signed)
	if k.Kty == "RSA" {
		key := &rsa.PublicKey{N: number(decode(k.N)), E: int(number(decode(k.E)).Int64())}
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], c.signature) == nil
	}
	curve, digest := elliptic.P256(), sum[:]
	switch k.Crv {
	case "P-384":
		curve, digest = elliptic.P384(), new(sha512.Sum384(c.signed))[:]
	case "P-521":
		curve, digest = elliptic.P521(), new(sha512.Sum512(c.signed))[:]
	}
	x := decode(k.X)
	key, err := ecdsa.ParseUncompressedPublicKey(curve, slices.Concat([]byte{4}, x, decode(k.Y)))
	return err == nil && len(c.signature) == 2*len(x) && ecdsa.Verify(key, digest, number(c.signature[:len(x)]), number(c.signature[len(x):]))
}

// keySet is the keys with which the cluster signs ServiceAccount tokens.
type keySet struct {
	client rest.Interface
	clock  clock.PassiveClock
	keys   atomic.Pointer[[]publicKey]

	reading sync.Mutex
	readAt  time.Time
}

func (s *keySet) known() bool { return s.keys.Load() != nil }

// signed reports whether the cluster has signed a token. Before it says no it reads the keys again,
// unless it just has, since they may have been rotated.
func (s *keySet) signed(ctx context.Context, c *claimed) bool {
	verified := func(keys *[]publicKey) bool {
		return keys != nil && slices.ContainsFunc(*keys, func(k publicKey) bool { return k.verifies(c) })
	}
	before := s.keys.Load()
	if verified(before) {
		return true
	}
	s.refresh(ctx)
	after := s.keys.Load()
	return after != before && verified(after)
}

func (s *keySet) refresh(ctx context.Context) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.clock.Since(s.readAt) < keySetInterval {
		return
	}
	var set struct{ Keys []publicKey }
	text, err := s.client.Get().AbsPath("/openid/v1/jwks").SetHeader("Accept", "application/jwk-set+json").DoRaw(ctx)
	if s.readAt = s.clock.Now(); err == nil {
		err = json.Unmarshal(text, &set)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "The cluster's public keys cannot be read, so few ServiceAccount tokens a second are reviewed")
		return
	}
	s.keys.Store(&set.Keys)
}
