package sender_test

import (
	"context"
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
)

var _ = It("hides a namespace's header that is named like a credential in a response that repeats it", func() {
	f := newFixture(func(opts *sender.Options) {
		opts.OfNamespace = func(string) (string, http.Header) {
			return "X-Acme", http.Header{"X-Api-Key": {"key-of-the-namespace"}, "X-Product": {"product-of-the-namespace"}}
		}
	})
	r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Header.Get("X-Api-Key"), " ", req.Header.Get("X-Product"))
	})
	a := f.Send(context.Background(), endpointAt(r.URL), job)
	Expect(r.last().Header.Get("X-Api-Key")).To(Equal("key-of-the-namespace"))
	Expect(a.ResponseBody).To(Equal("[hidden] product-of-the-namespace"))
})
