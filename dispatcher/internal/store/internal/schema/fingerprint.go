package schema

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Fingerprint is a digest that only this store can make, so that it gives nothing away to guessing.
func (c *Codec) Fingerprint(texts ...string) string {
	var p packer
	for _, text := range texts {
		p.text(text)
	}
	key := sha256.Sum256(append([]byte("fingerprints"), c.nonceKey...))
	mac := hmac.New(sha256.New, key[:])
	mac.Write(p)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// RedeliveryKeyHash finds the copy that was made under an idempotency key. No event's key has such a hash.
func RedeliveryKeyHash(namespace, tenant, key string) int64 { return hash('r', namespace, tenant, key) }
