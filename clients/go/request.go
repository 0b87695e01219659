package entrega

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// keysInBody marks the context of a request that is safe to repeat, though no header says so.
type keysInBody struct{}

var takesKey = regexp.MustCompile(`/(events|webhook-endpoints|rotate-secret|redeliver)$`)

// requester sends the generated client's requests.
type requester Config

func (r requester) Do(req *http.Request) (*http.Response, error) {
	ctx, idempotencyKey := req.Context(), req.Header.Get("Idempotency-Key")
	repeatable := req.Method == http.MethodGet ||
		(idempotencyKey != "" && takesKey.MatchString(req.URL.EscapedPath()) || ctx.Value(keysInBody{}) != nil) && (req.Body == nil || req.GetBody != nil)
	deadline := time.Now().Add(r.RetryFor)
	for backoff := 100 * time.Millisecond; ; backoff = min(2*backoff, 5*time.Second) {
		key, err := r.key()
		if err != nil {
			return nil, err
		}
		if strings.ContainsFunc(key+idempotencyKey, unicode.IsControl) {
			return nil, errors.New("entrega: the key or the idempotency key has a control character")
		}
		resp, err := r.try(req, key)
		wait, temporary := waitAfter(err)
		wait += backoff/2 + rand.N(backoff/2)
		if !temporary || !repeatable || wait > time.Until(deadline) {
			return resp, err
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), err)
		case <-time.After(wait):
		}
	}
}

func (r requester) key() (string, error) {
	if r.KeyFile == "" {
		return strings.TrimSpace(r.Key), nil
	}
	text, err := os.ReadFile(r.KeyFile)
	if err != nil {
		return "", fmt.Errorf("entrega: %w", err)
	}
	return string(bytes.TrimSpace(text)), nil
}

// try reads the whole reply, so that one that breaks off is retried too.
func (r requester) try(req *http.Request, key string) (_ *http.Response, err error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+key)
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err := r.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, errorOf(resp, body)
	case resp.StatusCode != http.StatusNoContent && !strings.Contains(resp.Header.Get("Content-Type"), "json"):
		return nil, errNotEntrega
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// waitAfter reports whether another try may end differently, and the least wait before it.
func waitAfter(err error) (time.Duration, bool) {
	var refusal *Error
	if errors.As(err, &refusal) {
		switch refusal.Status {
		case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return refusal.RetryAfter, true
		}
		return 0, false
	}
	var untrusted *tls.CertificateVerificationError
	return 0, err != nil && !errors.As(err, &untrusted) && !errors.Is(err, http.ErrSchemeMismatch) && !errors.Is(err, errNotEntrega)
}
