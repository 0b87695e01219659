package sender_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestSender(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Sender")
	goleak.VerifyNone(t, goleak.IgnoreTopFunction("github.com/onsi/ginkgo/v2/internal/interrupt_handler.(*InterruptHandler).registerForInterrupts.func2"))
}

const (
	// hidden is in the path and the query of every URL here, and send looks for it in every error.
	hidden     = "SECRET"
	hiddenPath = "/hook/" + hidden + "?t=" + hidden
	timeout    = 20 * time.Second
)

var (
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	secret   = generatedSecret("the current secret, of 32 bytes.")
	job      = webhook.Job{
		DeliveryID: "whd_01J8ZM0000000000000000000D", EventID: "evt_01J8ZM0000000000000000000E",
		Field: "order.paid", Payload: []byte(`{"z":1, "a":"a&b<c"}`), Attempt: 3,
	}
)

func generatedSecret(key string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))
}

// fixture is a Sender that may reach loopback, on a clock that only the test moves.
type fixture struct {
	*sender.Sender

	clock *clocktesting.FakeClock
	dns   *nameServer
	// dnsClock ages addresses. It is apart, so that a spec can move it and end no attempt.
	dnsClock *clocktesting.FakeClock
}

func newFixture(changes ...func(*sender.Options)) *fixture {
	GinkgoHelper()
	// The verifier compares timestamps with the real time.
	f := &fixture{clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), dns: newNameServer()}
	f.dnsClock = clocktesting.NewFakeClock(time.Now())
	opts := sender.Options{
		Egress:       egress.Options{Guard: egress.Guard{AllowHTTP: true, AllowCIDRs: loopback}, Resolver: f.dns.resolver(), Clock: f.dnsClock},
		HeaderPrefix: "X-Joinotify", UserAgent: "Entrega/test", Clock: f.clock,
	}
	for _, change := range changes {
		change(&opts)
	}
	var err error
	f.Sender, err = sender.New(opts)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.Close)
	return f
}

func realClock(opts *sender.Options) { opts.Clock = clock.RealClock{} }

func guardedBy(guard egress.Guard) func(*sender.Options) {
	return func(opts *sender.Options) { opts.Egress.Guard = guard }
}

func endpointAt(base string) *webhook.Endpoint {
	return &webhook.Endpoint{
		EndpointLifecycle: webhook.EndpointLifecycle{ID: "whe_" + rand.Text()}, URL: base + hiddenPath,
		Policy: endpoint.Policy{Timeout: timeout}, Credentials: endpoint.Credentials{Secret: secret},
	}
}

// changed returns a later snapshot of the same endpoint.
func changed(ep *webhook.Endpoint, change func(*webhook.Endpoint)) *webhook.Endpoint {
	next := *ep
	change(&next)
	return &next
}

func (f *fixture) send(ep *webhook.Endpoint) webhook.Attempt {
	GinkgoHelper()
	return f.sendJob(ep, job)
}

func (f *fixture) sendJob(ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
	GinkgoHelper()
	attempt := f.Send(context.Background(), ep, job)
	Expect(attempt.Error).NotTo(ContainSubstring(hidden))
	return attempt
}

// begin sends in the background.
func (f *fixture) begin(ep *webhook.Endpoint) <-chan webhook.Attempt {
	done := make(chan webhook.Attempt, 1)
	go func() {
		defer GinkgoRecover()
		done <- f.send(ep)
	}()
	return done
}

// expire moves the clock past an attempt's deadline and expects that to end it.
func (f *fixture) expire(done <-chan webhook.Attempt, awaited string) webhook.Attempt {
	GinkgoHelper()
	f.clock.Step(timeout)
	var attempt webhook.Attempt
	Eventually(done).Should(Receive(&attempt))
	Expect(attempt.TimedOut).To(BeTrue())
	Expect(attempt.Error).To(Equal("timeout: no " + awaited + " within 20s"))
	return attempt
}

func beDelivered() OmegaMatcher { return Satisfy(webhook.Attempt.Succeeded) }

// failWith matches an attempt that got no response.
func failWith(message string) OmegaMatcher {
	return And(HaveField("Error", HavePrefix(message)), HaveField("ResponseStatus", 0), HaveField("TimedOut", false))
}
