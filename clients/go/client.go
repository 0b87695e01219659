// Package entrega publishes events to Entrega, calls the rest of its REST API, and verifies the webhooks that it sends.
package entrega

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/clients/go/api"
)

// Config needs URL, and one of Key and KeyFile.
type Config struct {
	// URL is where the REST API is served, such as http://entrega.entrega-system:8080.
	URL string
	// Key is an API key or a tenant's token.
	Key string
	// KeyFile is read for each request, which suits a ServiceAccount's token.
	KeyFile string
	// RetryFor is how long after its start a call may be tried again. It is 2 minutes if zero, and never if negative.
	RetryFor time.Duration
	// HTTPClient replaces one that gives each try 45 s and follows no redirect.
	HTTPClient *http.Client
}

// Client is safe for concurrent use.
type Client struct {
	// API has every route. A reply that is not 2xx is an *Error, and a call is retried if it is a GET, or its route takes the idempotency key that it has.
	// It reformats payloads that it sends, which Publish and PublishBatch do not.
	API *api.ClientWithResponses
}

// New makes no request.
func New(config Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(config.URL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("entrega: URL must begin with http:// or https:// and have a host")
	}
	if (config.Key == "") == (config.KeyFile == "") {
		return nil, errors.New("entrega: set one of Key and KeyFile")
	}
	config.RetryFor = cmp.Or(config.RetryFor, 2*time.Minute)
	config.HTTPClient = cmp.Or(config.HTTPClient, &http.Client{
		Timeout:       45 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	generated, err := api.NewClientWithResponses(base.String(), api.WithHTTPClient(requester(config)))
	return &Client{API: generated}, err
}
