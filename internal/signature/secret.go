package signature

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"
)

// The prefixes of Standard Webhooks. Each is followed by padded base64.
const (
	SecretPrefix     = "whsec_"
	PrivateKeyPrefix = "whsk_"
	PublicKeyPrefix  = "whpk_"
)

// DecodedKey drops whsec_ and decodes the rest. A secret that is not base64 gives all of its bytes, and false.
func DecodedKey(secret string) ([]byte, bool) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, SecretPrefix))
	if err != nil || len(key) == 0 {
		return []byte(secret), false
	}
	return key, true
}

// PrivateKey reads an Ed25519 secret. Its error does not quote it.
func PrivateKey(secret string) (ed25519.PrivateKey, error) {
	encoded, prefixed := strings.CutPrefix(secret, PrivateKeyPrefix)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(raw) != ed25519.SeedSize && len(raw) != ed25519.PrivateKeySize {
		return nil, errors.New("must be whsk_ and the padded base64 of a 64-byte Ed25519 private key or its 32-byte seed")
	}
	key := ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])
	if len(raw) == ed25519.PrivateKeySize && !key.Equal(ed25519.PrivateKey(raw)) {
		return nil, errors.New("must end in the public key of its own first 32 bytes")
	}
	return key, nil
}
