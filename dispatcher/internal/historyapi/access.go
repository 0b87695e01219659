package historyapi

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// proxySettings is where kube-apiserver publishes how it identifies itself and its users.
	proxySettings = "extension-apiserver-authentication"
	verdictTTL    = 10 * time.Second
)

// Access admits only requests that kube-apiserver has proxied, and leaves the verdict to its RBAC.
type Access struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer

	proxyCA *dynamiccertificates.ConfigMapCAController
	headers *headerrequest.RequestHeaderAuthRequestController
}

// NewAccess does not contact the API server. It admits nobody until Run has read the settings.
func NewAccess(config *rest.Config) (*Access, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a := &Access{headers: headerrequest.NewRequestHeaderAuthRequestController(proxySettings, metav1.NamespaceSystem, client,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers",
		"requestheader-extra-headers-prefix", "requestheader-allowed-names")}
	a.proxyCA, err = dynamiccertificates.NewDynamicCAFromConfigMapController(
		"proxy-ca", metav1.NamespaceSystem, proxySettings, "requestheader-client-ca-file", client)
	if err != nil {
		return nil, err
	}
	type names = headerrequest.StringSliceProviderFunc
	a.authenticator = group.NewAuthenticatedGroupAdder(headerrequest.NewDynamicVerifyOptionsSecure(a.proxyCA.VerifyOptions,
		names(a.headers.AllowedClientNames), names(a.headers.UsernameHeaders), names(a.headers.UIDHeaders),
		names(a.headers.GroupHeaders), names(a.headers.ExtraHeaderPrefixes)))
	a.authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(), AllowCacheTTL: verdictTTL, DenyCacheTTL: time.Second,
		WebhookRetryBackoff: &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 1.5, Jitter: 0.2, Steps: 3},
	}.New()
	return a, err
}

// loaded reports whether Run has read the settings. Before that, every caller would be told to log in again.
func (a *Access) loaded() bool {
	return len(a.proxyCA.CurrentCABundleContent()) > 0 && len(a.headers.UsernameHeaders()) > 0
}

// review returns a request's user, with the scopes that RBAC gives them in a namespace.
func (a *Access) review(ctx context.Context, namespace string) (auth.Principal, error) {
	user, _ := request.UserFrom(ctx) // Authentication has set it.
	return auth.ScopedUser(user.GetName(), namespace, func(group, resource, verb string) (bool, error) {
		decision, _, err := a.authorizer.Authorize(ctx, authorizer.AttributesRecord{
			ResourceRequest: true, User: user, Namespace: namespace, APIGroup: group, APIVersion: "v1", Resource: resource, Verb: verb,
		})
		if err != nil {
			return false, &webhook.Error{Kind: webhook.Unavailable, Message: "the Kubernetes API did not say what you may do", Cause: err}
		}
		return decision == authorizer.DecisionAllow, nil
	})
}

// Run follows kube-apiserver's settings until ctx ends.
func (a *Access) Run(ctx context.Context) {
	var followers sync.WaitGroup
	followers.Go(func() { a.proxyCA.Run(ctx, 1) })
	a.headers.Run(ctx, 1)
	followers.Wait()
}

// TLSConfig reads tls.crt and tls.key for each handshake. Kube-apiserver keeps its connections, so
// handshakes are rare, and a certificate that arrives late or is renewed needs no restart.
func TLSConfig(dir string, log logr.Logger) *tls.Config {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Access verifies the client's certificate.
		ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
			if err != nil {
				logThrottle.Do(func() { log.Error(err, "The history API is waiting for a usable certificate in --history-cert-dir") })
				return nil, fmt.Errorf("no certificate yet: %w", err)
			}
			return &pair, nil
		},
	}
}
