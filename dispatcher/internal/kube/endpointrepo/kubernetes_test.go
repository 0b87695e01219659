package service

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// useAPIServer gives the service a registry that has listed nothing.
func useAPIServer(handler http.HandlerFunc, namespaces ...string) {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	svc.namespaces, svc.checkURL = namespaces, func(_, _ string) error { return nil }
	svc.registry = must(registry.New(registry.Options{Config: &rest.Config{Host: server.URL}, Namespaces: namespaces, Clock: clk, Logger: GinkgoLogr}))
}

var _ = It("tells a namespace that it cannot list from one that it does not serve", func() {
	useAPIServer(http.NotFound, "shop")
	for namespace, want := range map[string]webhook.Kind{"shop": webhook.Unavailable, "other": webhook.Forbidden} {
		_, err := svc.Begin(auth.Principal{Kind: auth.APIKey, Scope: webhook.Scope{Namespace: namespace}})
		Expect(webhook.KindOf(err)).To(Equal(want))
		_, err = begin(namespace).Publish(ctx, webhook.Publication{Field: "e", Payload: []byte("1")})
		Expect(webhook.KindOf(err)).To(Equal(want))
	}
})

var _ = It("removes an endpoint that appears after its create has timed out", func() {
	var deletes atomic.Int32
	useAPIServer(func(w http.ResponseWriter, req *http.Request) {
		code, status, reason := http.StatusOK, "Success", ""
		if strings.Contains(req.URL.Path, "/secrets/") {
			code, status, reason = http.StatusNotFound, "Failure", "NotFound"
		} else if req.Method == http.MethodPost {
			code, status, reason = http.StatusGatewayTimeout, "Failure", "Timeout"
		} else if deletes.Add(1) == 1 {
			code, status, reason = http.StatusNotFound, "Failure", "NotFound"
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","code":%d,"status":%q,"reason":%q}`, code, status, reason)
	})
	Expect(begin("shop").CreateEndpoint(ctx, NewEndpoint{Settings: Settings{URL: "https://receiver.invalid/"}})).Error().To(MatchError(ContainSubstring("unavailable")))
	Expect(svc.changeSlots.Used() + svc.changeQueue.Used()).To(BeZero())
	Eventually(svc.undoing).WithTimeout(time.Minute).Should(BeEmpty())
	Expect(deletes.Load()).To(BeEquivalentTo(2))
})
