package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestStatus(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Status")
}

type endpointsByID map[string]*watch.Endpoint

func (m endpointsByID) ByID(id string) *watch.Endpoint { return m[id] }

var _ = ginkgo.Describe("The reporter", func() {
	var (
		activated = time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)
		cached    endpointsByID
		r         *Reporter
	)
	ginkgo.BeforeEach(func() {
		cached = endpointsByID{}
		r = NewReporter(cached, nil, nil)
	})
	put := func(namespace, name string, spec entregav1.WebhookEndpointSpec) *watch.Endpoint {
		e := &watch.Endpoint{Whole: &entregav1.WebhookEndpoint{Spec: spec, Status: entregav1.WebhookEndpointStatus{Active: true}}}
		e.ID, e.Namespace, e.Tenant, e.Activation = endpoint.ID(namespace, spec.Tenant, name), namespace, spec.Tenant, activated
		cached[e.ID] = e
		return e
	}

	ginkgo.It("reports failingSince while disabled, and drops it after a success", func() {
		e := put("shop", "crm", entregav1.WebhookEndpointSpec{})
		state := webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle, FailureCount: 50, FailingSince: activated.Add(1500 * time.Millisecond)}
		state.DisabledAt = activated.Add(time.Hour)
		status, _ := reported(e, &state)
		Expect(status.FailingSince.Time).To(BeTemporally("==", activated.Add(time.Second)))

		e.Whole.Status.FailingSince = status.FailingSince
		status, differs := reported(e, &webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle})
		Expect(differs).To(BeTrue())
		Expect(status.FailingSince).To(BeNil())
	})

	ginkgo.DescribeTable("reports a bystander next, however many endpoints have failed before it",
		func(namespace, tenant string, disabled bool) {
			fail := func(e *watch.Endpoint, disabled bool) string {
				state := webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle, FailureCount: 1}
				if disabled {
					state.DisabledAt = activated.Add(time.Hour)
				}
				r.Consider(&state)
				return e.ID
			}
			for i := range 2000 {
				fail(put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Tenant: "heavy"}), false)
			}
			bystander := fail(put(namespace, "crm", entregav1.WebhookEndpointSpec{Tenant: tenant}), disabled)
			queue := r.counters
			if disabled {
				queue = r.disables
			}
			var next []string
			for range min(2, queue.Len()) {
				id, _ := queue.Get()
				next = append(next, id)
			}
			Expect(next).To(ContainElement(bystander))
		},
		ginkgo.Entry("in another namespace", "other", "heavy", false),
		ginkgo.Entry("of another tenant", "shop", "small", false),
		ginkgo.Entry("that is disabled", "shop", "heavy", true),
	)
})
