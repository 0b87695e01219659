package controllers_test

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
)

// laggingWatch counts the writes in the spec's namespace, and lets the watch of endpoints show one change for each step.
type laggingWatch struct {
	next   http.RoundTripper
	steps  <-chan struct{}
	writes *atomic.Int32
}

func (l laggingWatch) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet && strings.Contains(req.URL.Path, "/namespaces/shop") {
		l.writes.Add(1)
	}
	resp, err := l.next.RoundTrip(req)
	if err != nil || !strings.HasSuffix(req.URL.Path, "/webhookendpoints") || !req.URL.Query().Has("watch") {
		return resp, err
	}
	body := resp.Body
	lagging, out := io.Pipe()
	resp.Body = lagging
	go func() {
		defer body.Close()
		events := bufio.NewReader(body)
		for {
			event, err := events.ReadBytes('\n')
			if bytes.Contains(event, []byte(`"MODIFIED"`)) {
				<-l.steps
			}
			if err == nil {
				_, err = out.Write(event)
			}
			if err != nil {
				out.CloseWithError(err)
				return
			}
		}
	}()
	return resp, nil
}

var _ = It("gives a new endpoint three writes, however late the watch shows them", func() {
	identity, steps, writes := operator, make(chan struct{}), &atomic.Int32{}
	identity.Config = rest.CopyConfig(operator.Config)
	identity.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return laggingWatch{next, steps, writes} })
	startOperatorAs(identity, controllers.Options{})
	defer close(steps)
	create(newEndpoint(entregav1.WebhookEndpointSpec{}))
	Eventually(crm).Should(beReady())

	// The first change is the annotation, and the second the status.
	for range 2 {
		Eventually(steps).Should(BeSent(struct{}{}))
		Consistently(writes.Load, 200*time.Millisecond).Should(BeEquivalentTo(3))
	}
})
