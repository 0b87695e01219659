package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/signature"
)

// receiver stands in for a customer's server. At /hooks/NAME it checks a request against the
// signing secret of the endpoint NAME.
type receiver struct {
	url    string
	server *http.Server
	// verified is closed by the first request that is accepted.
	verified chan struct{}

	cluster client.Reader
	out     *log.Logger
	failing atomic.Bool
	first   sync.Once
}

func startReceiver(cluster client.Reader, out io.Writer) (*receiver, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &receiver{
		url:      "http://" + listener.Addr().String(),
		verified: make(chan struct{}),
		cluster:  cluster,
		out:      log.New(out, "receiver: ", 0),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hooks/{name}", r.receive)
	mux.Handle(demoPath, demoReceivers())
	mux.HandleFunc("POST /fail", func(w http.ResponseWriter, _ *http.Request) {
		r.failing.Store(true)
		fmt.Fprintln(w, "The receiver now answers 500.")
	})
	mux.HandleFunc("POST /heal", func(w http.ResponseWriter, _ *http.Request) {
		r.failing.Store(false)
		fmt.Fprintln(w, "The receiver now answers 204.")
	})
	r.server = &http.Server{Handler: mux, ReadTimeout: time.Minute}
	go func() {
		if err := r.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.out.Print(err)
		}
	}()
	return r, nil
}

func (r *receiver) receive(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err == nil {
		err = r.verify(req.Context(), req.PathValue("name"), req.Header, body)
	}
	delivery := req.Header.Get("X-Joinotify-Delivery")
	switch {
	case err != nil:
		r.show("401 %s: %v", delivery, err)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case r.failing.Load():
		r.show("500 %s: failing on purpose", delivery)
		http.Error(w, "Failing on purpose", http.StatusInternalServerError)
	default:
		r.show("204 %s: signatures verified, %s %.200s", delivery, req.Header.Get("X-Joinotify-Event"), body)
		w.WriteHeader(http.StatusNoContent)
		r.first.Do(func() { close(r.verified) })
	}
}

// verify checks both signatures, although a real receiver needs only one. It reads the secret
// each time, so that a rotation takes effect at once.
func (r *receiver) verify(ctx context.Context, name string, header http.Header, body []byte) error {
	var endpoint entregav1.WebhookEndpoint
	if err := r.cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &endpoint); err != nil {
		return err
	}
	var signing corev1.Secret
	key := client.ObjectKey{Namespace: namespace, Name: endpoint.Status.SigningSecretName}
	if err := r.cluster.Get(ctx, key, &signing); err != nil {
		return err
	}
	secret := bytes.TrimSpace(signing.Data["secret"])

	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "%s.%s", header.Get("X-Joinotify-Timestamp"), body)
	if !hmac.Equal([]byte(header.Get("X-Joinotify-Signature-256")), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return errors.New("X-Joinotify-Signature-256 does not match")
	}

	standardKey := secret
	if bytes.HasPrefix(secret, []byte(signature.SecretPrefix)) {
		standardKey, _ = signature.DecodedKey(string(secret))
	}
	verifier, err := standardwebhooks.NewWebhookRaw(standardKey)
	if err != nil {
		return err
	}
	return verifier.Verify(body, header)
}

// show prints one line, in which a payload can neither break the line nor send escape codes.
func (r *receiver) show(format string, args ...any) {
	r.out.Print(strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, fmt.Sprintf(format, args...)))
}
