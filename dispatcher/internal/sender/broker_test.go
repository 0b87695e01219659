package sender_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var _ = Describe("A broker's refusal", func() {
	const key, password = "key_9f8e7d6c5b4a", "pw_1a2b3c4d5e6f"
	refusedWith := func(code string) webhook.Attempt {
		r := newReceiver(reply(http.StatusBadRequest, "<Error><Code>"+code+"</Code></Error>"))
		f := newFixture(guardedBy(egress.Guard{AllowCIDRs: loopback, AllowSchemes: brokerurl.Schemes(brokerurl.Destination)}))
		return f.send(changed(endpointAt(r.URL), func(ep *webhook.Endpoint) {
			ep.URL = "s3+http://" + r.address() + "/bucket?region=us-east-1"
			ep.Credentials.Headers, ep.Credentials.Login = http.Header{"X-Api-Key": {key}}, endpoint.Login{Name: "entrega", Secret: password}
		}))
	}

	It("hides the credentials that it quotes", func() {
		attempt := refusedWith("Bad." + key + "." + password)
		Expect(attempt.Error).To(HaveSuffix("status 400, Bad.[hidden].[hidden]"))
		Expect(attempt.RefusedAsTooLarge()).To(BeFalse())
	})

	It("tells the scheduler when a smaller body might pass", func() {
		Expect(refusedWith("EntityTooLarge").RefusedAsTooLarge()).To(BeTrue())
	})
})
