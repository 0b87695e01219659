// Package historycert issues the history API's serving certificate and keeps its APIService trusting it.
//
// It needs nothing but the API server, not even the APIService, so an installation comes up in any order.
package historycert

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	apiServiceName = "v1.history.entrega.dev"
	serviceName    = "entrega-history"

	// Two reads at this interval need only "get" on two names, and no informer.
	checkInterval = 5 * time.Second
)

// Issuer keeps a valid certificate in one Secret.
type Issuer struct {
	secret client.ObjectKey
	reader client.Reader
	writer client.Writer
	clock  clock.Clock

	mu sync.Mutex
	// served is the Secret's certificate as of servedAt.
	served   *tls.Certificate
	servedAt time.Time
}

// NewIssuer returns an Issuer for the Secret written as namespace/name, or as a name in namespace. The
// reader must not be a cache.
func NewIssuer(secret, namespace string, reader client.Reader, writer client.Writer, clk clock.Clock) (*Issuer, error) {
	key := client.ObjectKey{Namespace: namespace, Name: secret}
	if namespace, name, ok := strings.Cut(secret, "/"); ok {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(key.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return nil, fmt.Errorf("%q must be the name of a Secret, or namespace/name", secret)
	}
	return &Issuer{secret: key, reader: reader, writer: writer, clock: clk}, nil
}

// Start calls Sync until ctx ends. A failure is only logged, because deliveries do not need the history API.
func (i *Issuer) Start(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx)
	for {
		if err := i.Sync(ctx); err != nil && ctx.Err() == nil {
			log.Error(err, "Cannot issue the history API's certificate", "secret", i.secret.String())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-i.clock.After(checkInterval):
		}
	}
}

// Certificate returns what the Secret holds, whichever operator has issued it. Once it has a certificate, it
// reads the Secret no more often than Start does.
func (i *Issuer) Certificate(ctx context.Context) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.served != nil && i.clock.Since(i.servedAt) < checkInterval {
		return i.served, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	secret := &corev1.Secret{}
	if err := i.reader.Get(ctx, i.secret, secret); err != nil {
		return nil, fmt.Errorf("reading the Secret: %w", err)
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s holds no certificate with its key", i.secret)
	}
	i.served, i.servedAt = &certificate, i.clock.Now()
	return i.served, nil
}

// Sync issues a certificate unless the Secret has a good one, and brings caBundle up to date. It writes
// nothing when both are right.
func (i *Issuer) Sync(ctx context.Context) error {
	apiService := &unstructured.Unstructured{}
	apiService.SetAPIVersion("apiregistration.k8s.io/v1")
	apiService.SetKind("APIService")
	err := i.reader.Get(ctx, client.ObjectKey{Name: apiServiceName}, apiService)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the APIService: %w", err)
	}
	registered := err == nil
	spec := func(path ...string) string {
		value, _, _ := unstructured.NestedString(apiService.Object, slices.Insert(path, 0, "spec")...)
		return value
	}

	// kube-apiserver verifies this name, whatever address it dials.
	host := cmp.Or(spec("service", "name"), serviceName) + "." + cmp.Or(spec("service", "namespace"), i.secret.Namespace) + ".svc"
	ca, err := i.syncSecret(ctx, host)
	if err != nil {
		return err
	}
	bundle := base64.StdEncoding.EncodeToString(ca)
	if !registered || spec("caBundle") == bundle {
		return nil
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"caBundle":%q}}`, bundle))
	if err := i.writer.Patch(ctx, apiService, patch); err != nil {
		return fmt.Errorf("setting the APIService's caBundle: %w", err)
	}
	return nil
}

// syncSecret returns the authorities that clients must trust.
func (i *Issuer) syncSecret(ctx context.Context, host string) ([]byte, error) {
	secret := &corev1.Secret{Type: corev1.SecretTypeTLS}
	secret.Namespace, secret.Name = i.secret.Namespace, i.secret.Name
	err := i.reader.Get(ctx, i.secret, secret)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the Secret: %w", err)
	}
	missing := apierrors.IsNotFound(err)
	if validAt(secret.Data, host, i.clock.Now().Add(renewBefore)) {
		return secret.Data[caKey], nil
	}

	base := secret.DeepCopy()
	if secret.Data, err = issue(host, secret.Data[caKey], i.clock.Now()); err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	if missing {
		err = i.writer.Create(ctx, secret)
	} else {
		err = i.writer.Patch(ctx, secret, client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return nil, fmt.Errorf("writing the Secret: %w", err)
	}
	i.mu.Lock()
	i.served = nil
	i.mu.Unlock()
	logr.FromContextOrDiscard(ctx).Info("Issued the history API's certificate", "secret", i.secret.String(), "host", host)
	return secret.Data[caKey], nil
}
