package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// call makes a REST request with the tour's key, and returns the reply's data.
func call[T any](ctx context.Context, t *tour, method, path, body string) (T, error) {
	var reply struct{ Data T }
	req, err := http.NewRequestWithContext(ctx, method, t.system.URL+path, strings.NewReader(body))
	if err != nil {
		return reply.Data, err
	}
	req.Header.Set("Authorization", "Bearer "+t.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply.Data, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply.Data, err
	}
	if resp.StatusCode/100 != 2 {
		return reply.Data, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	err = json.Unmarshal(text, &reply)
	return reply.Data, err
}

// send is call for a reply that is not needed.
func (t *tour) send(ctx context.Context, method, path, body string) error {
	_, err := call[json.RawMessage](ctx, t, method, path, body)
	return err
}
