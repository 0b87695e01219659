// Package signing makes the signatures by which receivers know a request.
package signing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Key is a secret as each of the two schemes reads it.
type Key struct {
	whole, standard []byte
}

// NewKey decodes a secret.
func NewKey(secret string) Key {
	key := Key{whole: []byte(secret), standard: []byte(secret)}
	if encoded, prefixed := strings.CutPrefix(secret, "whsec_"); prefixed {
		// An endpoint whose secret does not decode is not ready, so it is never sent to.
		key.standard, _ = base64.StdEncoding.DecodeString(encoded)
	}
	return key
}

func mac(key []byte, prefix string, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(prefix))
	h.Write(body)
	return h.Sum(nil)
}

// Sign returns the values of the two signature headers.
func (k Key) Sign(job *webhook.Job, timestamp string) (prefixed, standard string) {
	return "sha256=" + hex.EncodeToString(mac(k.whole, timestamp+".", job.Payload)),
		"v1," + base64.StdEncoding.EncodeToString(mac(k.standard, job.EventID+"."+timestamp+".", job.Payload))
}
