package main

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	sharedPrefix = "mutual"
	// renewals is how many certificates follow the first.
	renewals = 3
)

// mutualReceiver remembers the name in the latest client certificate that it was shown.
type mutualReceiver struct {
	*httptest.Server

	latest atomic.Value
}

func newMutualReceiver() *mutualReceiver {
	m := &mutualReceiver{}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		m.latest.Store(req.TLS.PeerCertificates[0].DNSNames[0])
	}))
	m.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	m.StartTLS()
	return m
}

func clientName(i int) string { return "client" + strconv.Itoa(i) }

// versions returns a Secret's entries before and after each renewal: an RSA client certificate, and the authorities.
func (m *mutualReceiver) versions() (versions []map[string][]byte, err error) {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})
	for i := range renewals + 1 {
		chain, key, err := cert.GenerateSelfSignedCertKey(clientName(i), nil, nil)
		if err != nil {
			return nil, err
		}
		versions = append(versions, map[string][]byte{"ca.crt": slices.Concat(authority, chain), "tls.crt": chain, "tls.key": key})
	}
	return versions, nil
}

// renewSharedSecret renews the client certificate of thousands of endpoints. They are deleted afterwards, as their receiver is.
func renewSharedSecret(ctx context.Context, r *rig) (err error) {
	receiver := newMutualReceiver()
	defer receiver.Close()
	versions, err := receiver.versions()
	if err != nil {
		return err
	}
	secret := &corev1.Secret{Data: versions[0], ObjectMeta: metav1.ObjectMeta{
		Namespace: r.install.namespace, Name: sharedPrefix, Labels: map[string]string{endpoint.UseLabel: endpoint.UseEndpoint},
	}}
	if err := r.install.sys.Client.Create(ctx, secret); err != nil {
		return err
	}
	defer func() {
		delete(r.endpoints.made, sharedPrefix)
		err = errors.Join(err, r.endpoints.remove(ctx, client.MatchingLabels{prefixLabel: sharedPrefix}), r.install.sys.Client.Delete(ctx, secret))
	}()
	// The dispatcher rebuilds a Secret's users in the order of their names, so the last one shows when all have it.
	n, last := r.scaled(5000), ""
	err = r.endpoints.ensure(ctx, sharedPrefix, n, func(_ int, s *spec) {
		last = max(last, s.Events[0])
		s.URL, s.Tenant, s.TLS = receiver.URL, heavyTenant, &entregav1.TLS{SecretName: secret.Name}
	})
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	probe := fmt.Appendf(nil, `{"field":%q,"tenant":%q,"payload":{}}`, last, heavyTenant)
	return r.beside(ctx, neighbour{title: "A Secret that " + grouped(n) + " endpoints share is renewed", load: func(ctx context.Context) (string, error) {
		var millis []float64
		for i := 1; i < len(versions); i++ {
			began := time.Now()
			secret.Data = versions[i]
			if err := r.install.sys.Client.Update(ctx, secret); err != nil {
				return "", err
			}
			err := poll(ctx, 20*time.Millisecond, 2*time.Minute, func() error {
				if receiver.latest.Load() == clientName(i) {
					return nil
				}
				return errors.Join(errors.New("the receiver has not been shown the new certificate"), r.api.Post(ctx, "/events", probe))
			})
			if err != nil {
				return "", err
			}
			millis = append(millis, millisSince(began))
			pause(ctx, r.opts.window/renewals-time.Since(began))
		}
		return fmt.Sprintf("%d renewals, each in use after a median of %.0f ms", renewals, median(millis)), nil
	}})
}
