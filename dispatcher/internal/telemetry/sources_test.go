package telemetry

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
)

var _ = It("has no series for a source's unknown backlog, and marks a stalled source", func() {
	source := func(name string, status entregav1.EventSourceStatus, ready metav1.ConditionStatus, reason string) *sources.Source {
		status.Conditions = []metav1.Condition{{Type: entregav1.ConditionReady, Status: ready, Reason: reason}}
		return &sources.Source{Object: &entregav1.EventSource{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Status: status}}
	}
	got := series{}
	emitSources(got.emit, []*sources.Source{
		source("empty", entregav1.EventSourceStatus{}, metav1.ConditionTrue, "Ready"),
		source("uncounted", entregav1.EventSourceStatus{BacklogUnknown: true}, metav1.ConditionTrue, "Ready"),
		source("stuck", entregav1.EventSourceStatus{Backlog: 7}, metav1.ConditionFalse, entregav1.ReasonStalled),
	})
	Expect(got[sourceBacklogDesc]).To(Equal(map[string]float64{"[shop empty]": 0, "[shop stuck]": 7}))
	Expect(got[sourceStalledDesc]).To(Equal(map[string]float64{"[shop empty]": 0, "[shop uncounted]": 0, "[shop stuck]": 1}))
})
