package endpointrepo

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

func TestRepository(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Endpoint repository")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = It("removes an endpoint that appears after its create has timed out", func(ctx context.Context) {
	var deletes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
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
	}))
	DeferCleanup(server.Close)
	clk := clocktesting.NewFakeClock(time.Now())
	st := store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
	DeferCleanup(st.Close)
	view := must(kube.New(kube.Options{Store: st, Config: &rest.Config{Host: server.URL}, Clock: clk, Logger: GinkgoLogr}))
	repo := New(Options{Client: view.Client, Cache: view.Cache, Directory: view.Directory, Clock: clk})
	svc := endpoints.New(endpoints.Options{Repository: repo, CheckURL: func(_, _ string) error { return nil }, Clock: clk})
	r := must(admission.New(admission.Options{
		Serves: func(string) bool { return true }, ConfirmNamespace: func(string) error { return nil }, NoteUse: func(*auth.Principal) {}, Clock: clk,
	}).Begin(auth.AuthorizedUser("app", "shop")))

	n := endpoints.NewEndpoint{Settings: setting.Settings{URL: "https://receiver.invalid/"}}
	Expect(svc.Create(ctx, r, n)).Error().To(MatchError(ContainSubstring("unavailable")))
	Eventually(repo.undoing).WithTimeout(time.Minute).Should(BeEmpty())
	Expect(deletes.Load()).To(BeEquivalentTo(2))
})
