package rest

import (
	"encoding/json"
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var auditRoutes = []route{
	newRoute(operation{
		pattern: "GET /audit", id: "listAudit", summary: "List who changed what, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listAudit),
}

type auditLine struct {
	At         string                 `json:"at" format:"date-time"`
	Actor      string                 `json:"actor" doc:"key:NAME, token:ID, serviceaccount:NAME, user:NAME or kubernetes:FIELD-MANAGER. A tenant sees all but its own as provider."`
	Action     string                 `json:"action" enum:"endpoint.created,endpoint.updated,endpoint.deleted,endpoint.disabled,endpoint.recovered,endpoint.retried,endpoint.dismissed,delivery.retried,delivery.cancelled,secret.read,secret.rotated,token.created,token.revoked,tenant.updated,tenant.erased,tenant.offboarded,event.erased"`
	Tenant     *string                `json:"tenant"`
	EndpointID *string                `json:"endpointId"`
	Changes    map[string]auditChange `json:"changes" nullable:"false" doc:"By the name of what changed. It holds no secret values."`
}

type auditChange struct {
	From json.RawMessage `json:"from" doc:"Null if there was no value, or if it has been erased."`
	To   json.RawMessage `json:"to"`
}

func auditLineOf(l *webhook.AuditLine) auditLine {
	out := auditLine{
		At: stamp(l.At), Actor: l.Actor, Action: string(l.Action), Tenant: orNull(l.Tenant), EndpointID: orNull(l.EndpointID),
		Changes: make(map[string]auditChange, len(l.Changes)),
	}
	for key, change := range l.Changes {
		out.Changes[key] = auditChange(change)
	}
	return out
}

type auditQuery struct {
	Tenant     string  `query:"tenant"`
	EndpointID string  `query:"endpointId"`
	Since      instant `query:"since" doc:"Inclusive."`
	Until      instant `query:"until" doc:"Exclusive."`
	Limit      limit   `query:"limit"`
	Cursor     string  `query:"cursor"`
}

func listAudit(c *call, q *auditQuery, _ *none) (list[auditLine], error) {
	return streamQuery(c, auditLineOf, c.History.AuditLines, history.AuditQuery{
		Period: history.Period{Since: q.Since.Time, Until: q.Until.Time}, Tenant: q.Tenant, EndpointID: q.EndpointID,
		Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}
