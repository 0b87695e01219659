package telemetry

import (
	"fmt"
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestTelemetry(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Telemetry")
}

type series map[*prometheus.Desc]map[string]float64

func (s series) emit(desc *prometheus.Desc, value float64, labels ...string) {
	if s[desc] == nil {
		s[desc] = map[string]float64{}
	}
	s[desc][fmt.Sprint(labels)] = value
}

var _ = It("names 100 endpoints of each unhealthy state out of 10,000, the latest disables first, and counts all", func() {
	endpoints := directory.New(nil)
	for i := range 10_000 {
		e := &directory.Entry{Arrival: int64(i)}
		e.Namespace, e.Name, e.ID, e.Policy.WarnAfter = "shop", fmt.Sprint(i), fmt.Sprint(i), 30
		switch i % 10 {
		case 0:
			e.ReportedFailures = 29
		case 1:
			e.ReportedFailures = 30
		case 2:
			e.Blocked = "A Secret is missing."
		case 3:
			e.DisabledAt, e.DisabledReason = time.Unix(1, 0), webhook.Manual
		case 4:
			e.DisabledReason, e.DisabledAt = webhook.TooManyFailures, time.Unix(int64(i), 0)
		case 5:
			e.ReportedFailures, e.ReportedTrouble = 10, directory.Slowed
		case 6:
			e.ReportedFailures, e.ReportedTrouble = 30, directory.Slowed
		case 7:
			e.ReportedTrouble = directory.ExpressionFailing
		case 8:
			e.Tenant = "suspended"
		case 9:
			e.Tenant, e.ReportedFailures = "suspended", 30
		}
		endpoints.Put(e, nil)
	}
	got := series{}
	emitEndpoints(got.emit, endpoints, map[webhook.Scope]bool{{Namespace: "shop", Tenant: "suspended"}: true})
	Expect(got[endpointsDesc]).To(Equal(map[string]float64{
		"[healthy]": 1000, "[degraded]": 2000, "[slowed]": 1000, "[expression_error]": 1000, "[not_ready]": 1000, "[paused]": 3000, "[disabled]": 1000,
	}))
	Expect(got[unhealthyDesc]).To(And(HaveLen(500), HaveKey("[shop 9994 disabled]")))
})

var _ = It("names the 100 largest backlogs, and sums the rest", func() {
	now, backlogs := time.Now(), map[string]queue.Backlog{}
	for i := range 104 {
		backlogs[fmt.Sprint(i)] = queue.Backlog{Count: int64(i), Oldest: now.Add(-time.Duration(i) * time.Second)}
	}
	got := series{}
	emitBacklogs(got.emit, backlogs, now)
	Expect(got[backlogDesc]).To(And(HaveLen(101), HaveKeyWithValue("[]", 6.0), HaveKeyWithValue("[103]", 103.0)))
	Expect(got[backlogAgeDesc]).To(HaveKeyWithValue("[]", 3.0))
})

var _ = DescribeTable("tells a full store from one whose room is not known", func(space store.Space, room float64) {
	got := series{}
	emitSpace(got.emit, space)
	Expect(got).To(Equal(series{storeSizeDesc: {"[]": 700}, storeRoomDesc: {"[]": room}}))
},
	Entry("with room", store.Space{Size: 700, Room: 300, RoomKnown: true}, 300.0),
	Entry("full", store.Space{Size: 700, RoomKnown: true}, 0.0),
	Entry("not known", store.Space{Size: 700}, math.Inf(1)),
)

var _ = It("refuses an exporter that it does not have", func(ctx SpecContext) {
	GinkgoT().Setenv("OTEL_TRACES_EXPORTER", "zipkin")
	Expect(New(ctx)).Error().To(MatchError(ContainSubstring("OTEL_TRACES_EXPORTER")))
})
