package controllers_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
)

// failingPage makes pages of endpoints two objects long, and fails the first request for a second page.
type failingPage struct {
	next   http.RoundTripper
	code   int
	reason string
	failed *atomic.Bool
}

func (f failingPage) RoundTrip(req *http.Request) (*http.Response, error) {
	query := req.URL.Query()
	switch {
	case !strings.HasSuffix(req.URL.Path, "/webhookendpoints") || !query.Has("limit"):
	case query.Has("continue") && !f.failed.Swap(true):
		status := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d}`, f.reason, f.code)
		return &http.Response{
			StatusCode: f.code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(status)), Request: req,
		}, nil
	default:
		query.Set("limit", "2")
		req = req.Clone(req.Context())
		req.URL.RawQuery = query.Encode()
	}
	return f.next.RoundTrip(req)
}

var _ = DescribeTable("the operator serves every endpoint although a page of its list", func(code int, reason string) {
	const count = 5
	for i := range count {
		obj := newEndpoint(entregav1.WebhookEndpointSpec{})
		obj.Name = fmt.Sprint("e", i)
		create(obj)
	}
	identity, failed := operator, &atomic.Bool{}
	identity.Config = rest.CopyConfig(operator.Config)
	identity.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return failingPage{next, code, reason, failed} })
	startOperatorAs(identity, controllers.Options{})
	Eventually(func() ([]entregav1.WebhookEndpoint, error) {
		var list entregav1.WebhookEndpointList
		err := plane.Client.List(ctx, &list, client.InNamespace(namespace))
		return list.Items, err
	}).Should(And(HaveLen(count), HaveEach(HaveField("Status.ID", Not(BeEmpty())))))
	Expect(failed.Load()).To(BeTrue())
},
	Entry("has expired", http.StatusGone, "Expired"),
	Entry("is forbidden", http.StatusForbidden, "Forbidden"),
)
