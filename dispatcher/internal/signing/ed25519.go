package signing

import (
	"crypto/ed25519"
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

// Sign returns one item of webhook-signature.
func (k *PrivateKey) Sign(job *webhook.Job, timestamp string) string {
	if len(job.Payload) > smallCopyBytes {
		copies <- struct{}{}
		defer func() { <-copies }()
	}
	message := slices.Concat([]byte(job.EventID+"."+timestamp+"."), job.Payload)
	return "v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(k.key, message))
}
