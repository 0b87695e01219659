package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
)

var (
	sourceUpDesc = prometheus.NewDesc("entrega_source_ready",
		"1 while a source's status says that it is Ready, for up to 100 that are not paused; those that are not Ready come first.",
		[]string{"source_namespace", "source"}, nil)
	sourceBacklogDesc = prometheus.NewDesc("entrega_source_backlog_messages",
		"Messages that wait in each of those sources. A source whose backlog is unknown has no series.", []string{"source_namespace", "source"}, nil)
	sourceStalledDesc = prometheus.NewDesc("entrega_source_stalled",
		"1 for each of those sources whose server answers but whose backlog does not move.", []string{"source_namespace", "source"}, nil)
)

// SourceMessages counts what has become of a source's messages.
func (t *Telemetry) SourceMessages(accepted, repeated, rejected int) {
	t.sourceMessages["accepted"].Add(float64(accepted))
	t.sourceMessages["repeated"].Add(float64(repeated))
	t.sourceMessages["rejected"].Add(float64(rejected))
}

// emitSources goes by the statuses, so every replica shows the same, whichever reads the source.
func emitSources(emit emitter, list []*sources.Source) {
	ready := func(s *sources.Source) int {
		if meta.IsStatusConditionTrue(s.Object.Status.Conditions, entregav1.ConditionReady) {
			return 1
		}
		return 0
	}
	list = slices.DeleteFunc(list, func(s *sources.Source) bool { return s.Object.Spec.Paused })
	slices.SortStableFunc(list, func(a, b *sources.Source) int { return ready(a) - ready(b) })
	for _, s := range list[:min(len(list), maxNamed)] {
		emit(sourceUpDesc, float64(ready(s)), s.Object.Namespace, s.Object.Name)
		status, stalled := &s.Object.Status, 0.0
		if !status.BacklogUnknown {
			emit(sourceBacklogDesc, float64(status.Backlog), s.Object.Namespace, s.Object.Name)
		}
		if c := meta.FindStatusCondition(status.Conditions, entregav1.ConditionReady); c != nil && c.Reason == entregav1.ReasonStalled {
			stalled = 1
		}
		emit(sourceStalledDesc, stalled, s.Object.Namespace, s.Object.Name)
	}
}
