package historyproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

const (
	answerTimeout   = 5 * time.Second
	maxRequestBytes = 4 << 20
	maxHeaderBytes  = 64 << 10
)

// resources repeats the dispatcher's list. With an empty one, kubectl would deny that these exist, for up to
// a minute after a dispatcher is back. None has the verb delete, so the namespace controller asks no more.
var resources = metav1.APIResourceList{
	TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
	GroupVersion: historyv1.GroupVersion.String(),
	APIResources: []metav1.APIResource{
		resource("attemptreports", "attemptreport", "AttemptReport", "create"),
		resource("consoletokens", "consoletoken", "ConsoleToken", "create"),
		resource("deliveries", "delivery", "Delivery", "get", "list"),
		resource("deliveries/cancel", "", "Delivery", "create"),
		resource("deliveries/redeliver", "", "Delivery", "create"),
		resource("deliveries/retry", "", "Delivery", "create"),
		resource("endpointrecoveries", "endpointrecovery", "EndpointRecovery", "create"),
		resource("endpointreports", "endpointreport", "EndpointReport", "create"),
		resource("endpointretries", "endpointretry", "EndpointRetry", "create"),
		resource("endpointtests", "endpointtest", "EndpointTest", "create"),
		resource("recoveryreports", "recoveryreport", "RecoveryReport", "create"),
		resource("webhookevents", "webhookevent", "WebhookEvent", "create", "get", "list"),
	},
}

func resource(plural, singular, kind string, verbs ...string) metav1.APIResource {
	return metav1.APIResource{Name: plural, SingularName: singular, Kind: kind, Verbs: verbs, Namespaced: true}
}

// answer serves one request, so that the next one tries the dispatchers again. It checks no identity,
// since every installation's answers are the same.
func (p *Proxy) answer(ctx context.Context, client net.Conn) error {
	if err := client.SetDeadline(time.Now().Add(answerTimeout)); err != nil {
		return err
	}
	conn := tls.Server(client, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.Certificate(ctx) },
	})
	defer conn.Close()
	limited := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	req, err := http.ReadRequest(bufio.NewReader(limited))
	if err != nil {
		return err
	}
	// Closing with a body unread would reset the connection, and lose the reply.
	limited.N = maxRequestBytes
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		return err
	}
	code, body, err := reply(req.URL.Path)
	if err != nil {
		return err
	}
	return (&http.Response{
		StatusCode: code, ProtoMajor: 1, ProtoMinor: 1, Close: true, Request: req,
		Header:        http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}).Write(conn)
}

func reply(path string) (code int, body []byte, err error) {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: http.StatusServiceUnavailable, Reason: metav1.StatusReasonServiceUnavailable,
		Message: "no Entrega dispatcher is ready, so nothing is being sent; see the pods of the Deployment entrega-dispatcher",
	}
	switch path {
	case "/apis/" + resources.GroupVersion:
		body, err = json.Marshal(&resources)
		return http.StatusOK, body, err
	case "/apis":
		// This tells kube-apiserver to ask for the list above instead of an aggregated one.
		status.Code, status.Reason = http.StatusNotFound, metav1.StatusReasonNotFound
	}
	body, err = json.Marshal(&status)
	return int(status.Code), body, err
}
