// Package apicall makes the HTTP requests of the benchmark and the local tour.
package apicall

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

// Client keeps a connection for each client of the benchmark's largest load.
var Client = &http.Client{
	Timeout:   time.Minute,
	Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true, ForceAttemptHTTP2: true},
}

// Caller is a base URL with an API key.
type Caller struct{ URL, Key string }

// statusError is a reply that is not 2xx.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

// HasStatus reports whether err is a reply with one of the codes.
func HasStatus(err error, codes ...int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(codes, status.code)
}

// Request prepares a request with the key, for Exchange.
func (c Caller) Request(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err == nil {
		req.Header = http.Header{"Content-Type": {"application/json"}}
	}
	if err == nil && c.Key != "" {
		req.Header["Authorization"] = []string{"Bearer " + c.Key}
	}
	return req, err
}

// Do makes one request, and copies the body of a 2xx reply to out.
func (c Caller) Do(ctx context.Context, method, path string, body []byte, out io.Writer) error {
	req, err := c.Request(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	return Exchange(req, out)
}

// Read is Do for a reply that is wanted whole.
func (c Caller) Read(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	var reply bytes.Buffer
	err := c.Do(ctx, method, path, body, &reply)
	return reply.Bytes(), err
}

// Get discards the reply.
func (c Caller) Get(ctx context.Context, path string) error {
	return c.Do(ctx, http.MethodGet, path, nil, io.Discard)
}

// Post discards the reply.
func (c Caller) Post(ctx context.Context, path string, body []byte) error {
	return c.Do(ctx, http.MethodPost, path, body, io.Discard)
}

// Exchange is Do for a request that is already made.
func Exchange(req *http.Request, out io.Writer) error {
	resp, err := Client.Do(req)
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

// Data makes a request and returns the reply's data.
func Data[T any](ctx context.Context, c Caller, method, path string, body []byte) (T, error) {
	var reply struct{ Data T }
	text, err := c.Read(ctx, method, path, body)
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	return reply.Data, err
}
