// Package signing makes the signatures by which receivers know a request.
package signing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"strings"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Key is an HMAC secret. It is safe for concurrent use.
type Key struct {
	secret string
	place  *atomic.Pointer[signer]
}

// HiddenKey and HiddenPrivateKey stand in for a secret that is not at hand. They sign with webhook.Hidden.
var (
	HiddenKey        = &Key{}
	HiddenPrivateKey = &PrivateKey{}
)

// signer is a key as each scheme reads it, ready to sign.
type signer struct {
	key             *Key
	whole, standard hash.Hash
	// others are those that only layouts need, by algorithm: with the whole secret, and with the decoded one.
	others  [signature.Algorithms][2]hash.Hash
	scratch [192]byte
}

// Setting HMAC up costs as much as signing a small payload. Keys share a fixed number of places to keep
// their signers in, so that the busy ones seldom do it and ten thousand take no more memory than these.
var (
	signers [1024]atomic.Pointer[signer]
	keys    atomic.Uint32
)

// NewKey returns the key of a secret, with or without the whsec_ prefix.
func NewKey(secret string) *Key {
	return &Key{secret: secret, place: &signers[keys.Add(1)%uint32(len(signers))]}
}

func (k *Key) signer() *signer {
	if s := k.place.Swap(nil); s != nil && s.key == k {
		return s
	}
	standard := []byte(k.secret)
	if strings.HasPrefix(k.secret, signature.SecretPrefix) {
		standard, _ = signature.DecodedKey(k.secret)
	}
	s := &signer{key: k, whole: hmac.New(sha256.New, []byte(k.secret)), standard: hmac.New(sha256.New, standard)}
	s.others[signature.SHA256][0] = s.whole
	return s
}

// Sign returns the values of the two signature headers.
func (k *Key) Sign(job *webhook.Job, timestamp string) (prefixed, standard string) {
	if k == HiddenKey {
		return webhook.Hidden, webhook.Hidden
	}
	s := k.signer()
	defer k.place.Store(s)
	var text [len("sha256=") + 2*sha256.Size]byte
	prefixed = string(hex.AppendEncode(append(text[:0], "sha256="...), s.sum(s.whole, job.Payload, timestamp)))
	standard = string(base64.StdEncoding.AppendEncode(append(text[:0], "v1,"...), s.sum(s.standard, job.Payload, job.EventID, timestamp)))
	return prefixed, standard
}

// sum signs the parts and the body, joined by dots. The result lasts until the next call.
func (s *signer) sum(mac hash.Hash, body []byte, parts ...string) []byte {
	prefix := s.scratch[:0]
	for _, part := range parts {
		prefix = append(append(prefix, part...), '.')
	}
	mac.Reset()
	mac.Write(prefix)
	mac.Write(body)
	return mac.Sum(s.scratch[:0])
}
