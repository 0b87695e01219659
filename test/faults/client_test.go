package faults_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type reply[T any] struct {
	Data       T      `json:"data"`
	NextCursor string `json:"nextCursor"`
	HasMore    bool   `json:"hasMore"`
}

type event struct {
	ID      string `json:"id"`
	Payload struct {
		Number int `json:"number"`
	} `json:"payload"`
}

type delivery struct {
	ID         string `json:"id"`
	EndpointID string `json:"endpointId"`
	EventID    string `json:"eventId"`
	Status     string `json:"status"`
	Attempt    int    `json:"attempt"`
	Error      string `json:"error"`
}

type restRequest struct {
	method, path, body, idempotencyKey string
}

func get(path string) restRequest { return restRequest{method: http.MethodGet, path: path} }

// restClient behaves as the docs ask of a client: it tries again after a 503 or a lost connection.
// Like a Service, it spreads requests over the replicas.
type restClient struct {
	http     *http.Client
	key      string
	replicas []*system.Program
	turn     atomic.Int64
	// unready is a replica that is running but would fail its probe.
	unready atomic.Pointer[system.Program]
	// successor, while it is set, gets every request.
	successor atomic.Pointer[system.Program]
	// refusals counts the publishes that got 503.
	refusals atomic.Int64

	mu sync.Mutex
	// surprises are the answers that no fault excuses.
	surprises []error
}

func newRESTClient(key string, replicas []*system.Program) *restClient {
	return &restClient{
		http: &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 32}},
		key:  key, replicas: replicas,
	}
}

func (c *restClient) surprise(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surprises = append(c.surprises, err)
	return err
}

func (c *restClient) surprised() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.surprises[:min(len(c.surprises), 5)]...)
}

// call repeats a request until it has an answer, beginning with the replica whose turn it is.
func call[T any](ctx context.Context, c *restClient, r restRequest) (reply[T], error) {
	return callFrom[T](ctx, c, int(c.turn.Add(1)), r)
}

func callFrom[T any](ctx context.Context, c *restClient, first int, r restRequest) (reply[T], error) {
	var decoded reply[T]
	// The pause doubles up to a second, or a burst's retries would take the machine from the dispatchers.
	pause := 20 * time.Millisecond
	for i, deadline := first, time.Now().Add(patience); ctx.Err() == nil; i++ {
		replica := cmp.Or(c.successor.Load(), c.replicas[i%len(c.replicas)])
		if replica == c.unready.Load() {
			continue
		}
		status, body, err := c.try(ctx, replica, r)
		switch {
		case err == nil && status/100 == 2:
			if err := json.Unmarshal(body, &decoded); err != nil {
				return decoded, c.surprise(fmt.Errorf("%s %s: %w", r.method, r.path, err))
			}
			return decoded, nil
		case err == nil && status != http.StatusServiceUnavailable, time.Now().After(deadline):
			return decoded, c.surprise(errors.Join(err, fmt.Errorf("%s %s got %d %s", r.method, r.path, status, body)))
		}
		time.Sleep(pause)
		pause = min(2*pause, time.Second)
	}
	return decoded, ctx.Err()
}

func (c *restClient) try(ctx context.Context, replica *system.Program, r restRequest) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, replica.URL+r.path, strings.NewReader(r.body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	req.Header.Set("Content-Type", "application/json")
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusServiceUnavailable && r.path == "/events" {
		c.refusals.Add(1)
		if resp.Header.Get("Retry-After") == "" {
			_ = c.surprise(errors.New("a publish got 503 without Retry-After"))
		}
	}
	body, err := io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// list reads every page. path must have a query.
func list[T any](ctx context.Context, c *restClient, path string) ([]T, error) {
	var all []T
	for cursor := ""; ; {
		page, err := call[[]T](ctx, c, get(path+cursor))
		all = append(all, page.Data...)
		if err != nil || !page.HasMore {
			return all, err
		}
		cursor = cursorParameter(page.NextCursor)
	}
}
