package endpointrepo

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A wait that runs out", func() {
	object := func(version string) *entregav1.WebhookEndpoint {
		return &entregav1.WebhookEndpoint{
			TypeMeta:   metav1.TypeMeta{APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookEndpoint"},
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "crm", UID: "uid", ResourceVersion: version},
			Spec:       entregav1.WebhookEndpointSpec{URL: "https://receiver.invalid/"},
		}
	}
	// stuck returns a repository whose watch stays at version 1, whatever the API server answers, and a context that has run out.
	stuck := func(code int, answer any) (*Repository, context.Context) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_ = json.NewEncoder(w).Encode(answer)
		}))
		DeferCleanup(server.Close)
		clk := clocktesting.NewFakeClock(time.Now())
		st := store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
		DeferCleanup(st.Close)
		view := must(kube.New(kube.Options{Store: st, Config: &rest.Config{Host: server.URL}, Clock: clk, Logger: GinkgoLogr, OnChange: func(string) {}}))
		view.Cache.PutEndpoint(object("1"))
		ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
		DeferCleanup(cancel)
		return New(Options{Client: view.Client, Cache: view.Cache, Directory: view.Directory, Clock: clk}), ctx
	}

	It("says of a delete that it has been made, and that the watch is behind", func() {
		repo, ctx := stuck(http.StatusNotFound, nil)
		_, err := repo.finishDeletion(ctx, object("1"))
		Expect(err).To(MatchError(And(ContainSubstring("has been deleted"), ContainSubstring("watch"), Not(ContainSubstring("operator")))))
		Expect(webhook.KindOf(err)).To(Equal(webhook.Unavailable))
	})

	DescribeTable("blames", func(code int, answer any, cause string) {
		repo, ctx := stuck(code, answer)
		Expect(repo.await(ctx, "shop", "crm", func(*watch.Endpoint) bool { return false })).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("the operator if the endpoint is as the watch shows it", http.StatusOK, object("1"), "the operator did not respond"),
		Entry("the watch if the endpoint has moved on", http.StatusOK, object("2"), "watch"),
		Entry("the API server if that fails", http.StatusInternalServerError, nil, "the Kubernetes API is unavailable"))
})
