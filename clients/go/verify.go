package entrega

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrUnverified is in every error of Verify that is the request's fault and not the key's.
var ErrUnverified = errors.New("entrega: the request is not verified")

// Verify checks a webhook's signature over its raw body, and that it was signed within five minutes of now.
// The key is the endpoint's secret, or with Ed25519 its public key, which begins with whpk_.
func Verify(key string, header http.Header, body []byte) error {
	return VerifyAt(time.Now(), key, header, body)
}

// VerifyAt is Verify for a request that arrived at another time.
func VerifyAt(arrived time.Time, key string, header http.Header, body []byte) error {
	id, timestamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	version, matches, err := signatureCheck(key, fmt.Appendf(nil, "%s.%s.%s", id, timestamp, body))
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseUint(timestamp, 10, 40)
	if id == "" || err != nil {
		return fmt.Errorf("%w: it needs the headers webhook-id and webhook-timestamp", ErrUnverified)
	}
	if arrived.Sub(time.Unix(int64(seconds), 0)).Abs() > 5*time.Minute {
		return fmt.Errorf("%w: its timestamp is more than five minutes off", ErrUnverified)
	}
	// During a rotation there is one for each secret.
	for _, item := range strings.Fields(header.Get("Webhook-Signature")) {
		encoded, ours := strings.CutPrefix(item, version)
		if signature, err := base64.StdEncoding.DecodeString(encoded); ours && err == nil && matches(signature) {
			return nil
		}
	}
	return fmt.Errorf("%w: no signature matches", ErrUnverified)
}

// signatureCheck lets the key choose the algorithm. If the request did, anyone could use a public key as an HMAC's secret.
func signatureCheck(key string, signed []byte) (version string, matches func(signature []byte) bool, err error) {
	if encoded, public := strings.CutPrefix(strings.TrimSpace(key), "whpk_"); public {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(decoded) != ed25519.PublicKeySize {
			return "", nil, errors.New("entrega: a public key is whpk_ and 32 bytes in base64")
		}
		return "v1a,", func(signature []byte) bool { return ed25519.Verify(decoded, signed, signature) }, nil
	}
	if key == "" {
		return "", nil, errors.New("entrega: the secret is empty")
	}
	secret := []byte(key)
	if encoded, prefixed := strings.CutPrefix(key, "whsec_"); prefixed {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(decoded) > 0 {
			secret = decoded
		}
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write(signed)
	return "v1,", func(signature []byte) bool { return hmac.Equal(signature, mac.Sum(nil)) }, nil
}
