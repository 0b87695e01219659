package signing

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"runtime"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/signature"
)

// PrivateKey is an Ed25519 secret. It is safe for concurrent use.
type PrivateKey struct {
	key ed25519.PrivateKey
}

// NewPrivateKey reads a whsk_ secret. Its error does not quote it.
func NewPrivateKey(secret string) (*PrivateKey, error) {
	key, err := signature.PrivateKey(secret)
	if err != nil {
		return nil, err
	}
	return &PrivateKey{key}, nil
}

// Ed25519 signs a message in one piece, so the payload is copied, outside the lanes' memory. copies bounds
// how many large ones exist at once. A small one never waits behind them.
var copies = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

const smallCopyBytes = 16 << 10

// Sign returns two items of webhook-signature. v1a signs the message itself, as the specification of Standard Webhooks
// has it. v2a signs a digest that also covers the endpoint's id, and is the only one that npm's standardwebhooks reads.
func (k *PrivateKey) Sign(endpointID string, job *webhook.Job, timestamp string) string {
	if k == HiddenPrivateKey {
		return webhook.Hidden
	}
	if len(job.Payload) > smallCopyBytes {
		copies <- struct{}{}
		defer func() { <-copies }()
	}
	message := slices.Concat([]byte(job.EventID+"."+timestamp+"."), job.Payload)
	digest := sha256.New()
	digest.Write([]byte(endpointID + "."))
	digest.Write(message)
	return "v1a," + k.signature(message) + " v2a," + k.signature(digest.Sum(nil))
}

func (k *PrivateKey) signature(message []byte) string {
	return base64.StdEncoding.EncodeToString(ed25519.Sign(k.key, message))
}
