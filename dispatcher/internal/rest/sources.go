package rest

import (
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var sourceRoutes = []route{
	newRoute(operation{
		pattern: "GET /sources", id: "listSources", summary: "List the outboxes and brokers that events are read from, by name",
		needs: auth.Read, status: http.StatusOK,
	}, listSources),
}

type source struct {
	Name        string  `json:"name"`
	Kind        string  `json:"kind" enum:"postgres,kafka,nats,amqp,sqs"`
	Host        *string `json:"host"`
	Paused      bool    `json:"paused"`
	Ready       bool    `json:"ready"`
	Reason      *string `json:"reason" doc:"That of the Ready condition. Null until a dispatcher has looked at the source."`
	Message     *string `json:"message"`
	Backlog     *int64  `json:"backlog" doc:"About how many messages wait, or null if that is unknown. It may be half a minute old, as lastEventAt may."`
	Rejected    int64   `json:"rejected" doc:"Messages that were kept as entrega.source.rejected events."`
	LastEventAt *string `json:"lastEventAt" format:"date-time"`
}

func sourceOf(s *publishing.Source) source {
	obj := (*s).Object
	status := &obj.Status
	out := source{
		Name: obj.Name, Kind: string(brokerurl.KindOf(obj.Spec.URL)), Host: orNull(status.Host), Paused: obj.Spec.Paused,
		Ready: meta.IsStatusConditionTrue(status.Conditions, entregav1.ConditionReady), Rejected: status.Rejected,
	}
	if ready := meta.FindStatusCondition(status.Conditions, entregav1.ConditionReady); ready != nil {
		out.Reason, out.Message = new(ready.Reason), new(ready.Message)
	}
	if !status.BacklogUnknown {
		out.Backlog = new(status.Backlog)
	}
	if status.LastEventAt != nil {
		out.LastEventAt = new(stamp(status.LastEventAt.Time))
	}
	return out
}

func listSources(c *call, q *unfilteredQuery, _ *none) (list[source], error) {
	return streamList(c, sourceOf, func(emit admission.Emit[publishing.Source]) (admission.PageEnd, error) {
		return c.Publishing.Sources(c.ctx, c.request, q.Limit.orDefault(), q.Cursor, emit)
	})
}
