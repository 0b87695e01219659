package system

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Account is a namespace and an API key with every scope in it.
type Account struct {
	Namespace string
	Key       string
}

// KeyOptions narrow an API key. The zero value allows everything in the namespace.
type KeyOptions struct {
	Scopes []string
	Tenant string
	// RateLimit is in requests a second.
	RateLimit string
}

// NewAccount creates a fresh namespace with a key that works.
func (s *System) NewAccount(ctx context.Context) (Account, error) {
	namespace, err := s.NewNamespace(ctx, "test")
	if err != nil {
		return Account{}, err
	}
	key, err := s.NewKey(ctx, namespace, KeyOptions{})
	return Account{Namespace: namespace, Key: key}, err
}

// DeleteEndpoints ends a namespace's deliveries. A retry that outlives its spec would dial a port
// that is closed, or that a later spec's receiver has taken.
func (s *System) DeleteEndpoints(ctx context.Context, namespace string) error {
	return s.Client.DeleteAllOf(ctx, &entregav1.WebhookEndpoint{}, client.InNamespace(namespace))
}

// NewKey creates an API key, and waits until every running dispatcher knows it.
func (s *System) NewKey(ctx context.Context, namespace string, opts KeyOptions) (string, error) {
	key := "sk_live_" + rand.Text()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, GenerateName: "api-key-", Labels: map[string]string{"entrega.dev/use": "api-key"},
		},
		StringData: map[string]string{"key": key},
	}
	if len(opts.Scopes) > 0 {
		secret.StringData["scopes"] = strings.Join(opts.Scopes, ",")
	}
	if opts.Tenant != "" {
		secret.StringData["tenant"] = opts.Tenant
	}
	if opts.RateLimit != "" {
		secret.StringData["rateLimit"] = opts.RateLimit
	}
	if err := s.Client.Create(ctx, secret); err != nil {
		return "", fmt.Errorf("create an API key: %w", err)
	}
	for _, url := range s.runningURLs() {
		if err := await(ctx, "the API key", func(ctx context.Context) error { return keyKnown(ctx, url, key) }); err != nil {
			return "", err
		}
	}
	return key, nil
}

// CreateEndpoint creates an endpoint and waits until it is Ready. It updates the argument.
func (s *System) CreateEndpoint(ctx context.Context, endpoint *entregav1.WebhookEndpoint) error {
	if err := s.Client.Create(ctx, endpoint); err != nil {
		return err
	}
	return await(ctx, "endpoint "+endpoint.Name+" to be Ready", func(ctx context.Context) error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(endpoint), endpoint); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(endpoint.Status.Conditions, "Ready") {
			return fmt.Errorf("its conditions are %v", endpoint.Status.Conditions)
		}
		return nil
	})
}

func (s *System) runningURLs() []string {
	if len(s.Dispatchers) == 0 {
		return []string{s.URL}
	}
	var urls []string
	for _, dispatcher := range s.Dispatchers {
		if dispatcher.Running() {
			urls = append(urls, dispatcher.URL)
		}
	}
	return urls
}

func keyKnown(ctx context.Context, url, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/events?limit=1", nil)
	if err != nil {
		return err
	}
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// A key without the read scope is known too.
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusForbidden {
		return fmt.Errorf("%s answers %s", url, resp.Status)
	}
	return nil
}
