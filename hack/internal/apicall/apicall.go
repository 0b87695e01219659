package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// httpClient keeps a connection for each client of the largest load.
var httpClient = &http.Client{
	Timeout:   time.Minute,
	Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true, ForceAttemptHTTP2: true},
}

// caller is a base URL with an API key.
type caller struct{ URL, Key string }

// statusError is a reply that is not 2xx.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

// hasStatus reports whether err is a reply with one of the codes.
func hasStatus(err error, codes ...int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(codes, status.code)
}

func (c caller) request(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err == nil {
		req.Header = http.Header{"Content-Type": {"application/json"}}
	}
	if err == nil && c.Key != "" {
		req.Header["Authorization"] = []string{"Bearer " + c.Key}
	}
	return req, err
}

// do makes one request, and copies the body of a 2xx reply to out.
func (c caller) do(ctx context.Context, method, path string, body []byte, out io.Writer) error {
	req, err := c.request(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	return exchange(req, out)
}

func (c caller) get(ctx context.Context, path string) error {
	return c.do(ctx, http.MethodGet, path, nil, io.Discard)
}

func (c caller) post(ctx context.Context, path string, body []byte) error {
	return c.do(ctx, http.MethodPost, path, body, io.Discard)
}

func exchange(req *http.Request, out io.Writer) error {
	resp, err := httpClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(resp.Body) // only adds detail to the error
		return &statusError{resp.StatusCode, fmt.Sprintf("%s %s: %s: %s", req.Method, req.URL.Path, resp.Status, bytes.TrimSpace(text))}
	}
	_, err = io.Copy(out, resp.Body)
	return err
}

// call makes a request and returns the reply's data.
func call[T any](ctx context.Context, c caller, method, path string, body []byte) (T, error) {
	var text bytes.Buffer
	var reply struct{ Data T }
	err := c.do(ctx, method, path, body, &text)
	if err == nil {
		err = json.Unmarshal(text.Bytes(), &reply)
	}
	return reply.Data, err
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// poll repeats check until it passes. Giving up, it reports the last failure.
func poll(ctx context.Context, every, limit time.Duration, check func() error) error {
	for began := time.Now(); ; pause(ctx, every) {
		if err := check(); err == nil || ctx.Err() != nil || time.Since(began) > limit {
			return err
		}
	}
}
