package rest

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var auditRoutes = []route{
	newRoute(operation{
		pattern: "GET /audit", id: "listAudit", summary: "List who changed what, or follow that with order=asc",
		needs: auth.Read, status: http.StatusOK,
	}, listAudit),
	newRoute(operation{
		pattern: "POST /audit", id: "recordPluginAct", summary: "Record what kubectl entrega does in Kubernetes; no key or token may",
		needs: auth.Manage, status: http.StatusNoContent,
	}, recordPluginAct),
}

type auditLine struct {
	At         string                 `json:"at" format:"date-time"`
	Actor      string                 `json:"actor" doc:"key:NAME, token:ID, serviceaccount:NAME, user:NAME or kubernetes:FIELD-MANAGER. A tenant sees all but its own as provider."`
	ActorName  *string                `json:"actorName" doc:"What people call the actor. A token's name stays after the token has gone. Null for the provider, and for a token without a name."`
	Action     string                 `json:"action" enum:"endpoint.created,endpoint.updated,endpoint.deleted,endpoint.disabled,endpoint.recovered,endpoint.retried,endpoint.dismissed,delivery.redelivered,delivery.retried,delivery.cancelled,secret.read,secret.rotated,secret.exported,key.created,key.revoked,token.created,token.revoked,tenant.updated,tenant.erased,tenant.offboarded,event.erased,payloads.read"`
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
		At: stamp(l.At), Actor: l.Actor, ActorName: orNull(l.ActorName()), Action: string(l.Action), Tenant: orNull(l.Tenant), EndpointID: orNull(l.EndpointID),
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
	Actor      string  `query:"actor" doc:"As a line has it, such as key:backend."`
	Action     string  `query:"action" enum:"endpoint.created,endpoint.updated,endpoint.deleted,endpoint.disabled,endpoint.recovered,endpoint.retried,endpoint.dismissed,delivery.redelivered,delivery.retried,delivery.cancelled,secret.read,secret.rotated,secret.exported,key.created,key.revoked,token.created,token.revoked,tenant.updated,tenant.erased,tenant.offboarded,event.erased,payloads.read"`
	Order      string  `query:"order" enum:"asc,desc" doc:"With asc there is always a nextCursor, and polling from it shows every line once."`
	Since      instant `query:"since" doc:"Inclusive."`
	Until      instant `query:"until" doc:"Exclusive."`
	Limit      limit   `query:"limit"`
	Cursor     string  `query:"cursor"`
}

func listAudit(c *call, q *auditQuery, _ *none) (list[auditLine], error) {
	// An actor of another form would find nothing, which reads as "they did nothing".
	actor := strings.TrimSpace(q.Actor)
	if q.Actor != "" && actor != webhook.ProviderActor && !strings.Contains(actor, ":") {
		return list[auditLine]{}, webhook.Errorf(webhook.Invalid, "actor: must have its kind, as in a line: user:NAME, key:NAME or token:ID, for example")
	}
	return streamQuery(c, auditLineOf, c.History.AuditLines, history.AuditQuery{
		Period: history.Period{Since: q.Since.Time, Until: q.Until.Time}, Tenant: q.Tenant, EndpointID: q.EndpointID,
		Actor: actor, Action: webhook.Action(q.Action), Ascending: q.Order == "asc", Limit: q.Limit.orDefault(), Cursor: q.Cursor,
	})
}

type pluginAct struct {
	Action     string    `json:"action" doc:"secret.exported, key.created or key.revoked adds a line. secret.rotated or endpoint.updated names the user on the line of the change that follows."`
	Tenant     string    `json:"tenant,omitempty"`
	EndpointID string    `json:"endpointId,omitempty" doc:"The endpoint that is about to change."`
	Name       string    `json:"name,omitempty" doc:"The key's."`
	Scopes     scopeList `json:"scopes,omitempty" doc:"The key's."`
	Endpoints  int32     `json:"endpoints,omitempty" doc:"How many an export has."`
}

func recordPluginAct(c *call, _ *none, body *pluginAct) (none, error) {
	return none{}, c.PluginActs.Record(c.ctx, c.request, history.PluginAct{
		Action: webhook.Action(body.Action), Tenant: body.Tenant, EndpointID: body.EndpointID,
		KeyName: body.Name, Scopes: body.Scopes, Endpoints: int(body.Endpoints),
	})
}
