package publishing

import (
	"encoding/json"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

// Notice is the payload of an operational event. Receivers depend on its keys.
type Notice struct {
	Type           string            `json:"type"`
	Namespace      string            `json:"namespace,omitempty" doc:"Absent from a tenant's copy."`
	Endpoint       string            `json:"endpoint,omitempty" doc:"The object's name. Absent from a tenant's copy."`
	EndpointID     string            `json:"endpointId"`
	Name           string            `json:"name,omitempty" doc:"The display name, or else the object's name."`
	Host           string            `json:"host,omitempty"`
	Tenant         string            `json:"tenant,omitempty"`
	ExternalID     string            `json:"externalId,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	FailureCount   int               `json:"failureCount"`
	FailingSince   time.Time         `json:"failingSince,omitzero"`
	LastFailure    *noticeFailure    `json:"lastFailure,omitempty"`
	DisabledAt     time.Time         `json:"disabledAt,omitzero"`
	DisabledReason string            `json:"disabledReason,omitempty"`
	Delivery       *noticeDelivery   `json:"delivery,omitempty"`
}

type noticeFailure struct {
	At             time.Time `json:"at"`
	ResponseStatus int       `json:"responseStatus,omitempty"`
	Error          string    `json:"error,omitempty"`
}

type noticeDelivery struct {
	ID             string `json:"id"`
	EventID        string `json:"eventId"`
	Field          string `json:"field"`
	Attempt        int    `json:"attempt"`
	ResponseStatus int    `json:"responseStatus,omitempty"`
	Error          string `json:"error,omitempty"`
}

// Announce is the store's hook of that name. It returns one operational event for the namespace, and a copy for the
// endpoint's tenant. It runs on the store's writer, so filters are postponed.
func (s *Service) Announce(n webhook.Notice) (events []webhook.Publication) {
	tenants := []string{""}
	if e := s.Directory.ByID(n.Endpoint.ID); e != nil && e.Tenant != "" {
		tenants = append(tenants, e.Tenant)
	}
	for _, tenant := range tenants {
		p := webhook.Publication{Field: n.Field, Tenant: tenant}
		for _, e := range s.Directory.Subscribers(n.Endpoint.Namespace, tenant, n.Field) {
			if e.Subscribes(n.Field) {
				p.Targets = append(p.Targets, e.PostponedTarget())
			}
		}
		if len(p.Targets) == 0 {
			continue
		}
		if payload, err := json.Marshal(s.noticeOf(&n, tenant != "")); err == nil {
			p.Payload = jsonvalue.Readable(payload)
			events = append(events, p)
		}
	}
	return events
}

func (s *Service) noticeOf(n *webhook.Notice, toTenant bool) Notice {
	state, inSeconds := &n.Endpoint, func(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
	payload := Notice{
		Type: n.Field, Namespace: state.Namespace, Endpoint: state.Name, EndpointID: state.ID, FailureCount: state.FailureCount,
		FailingSince: inSeconds(state.FailingSince), DisabledAt: inSeconds(state.DisabledAt), DisabledReason: string(state.DisabledReason),
	}
	redactForReader := func(text string) string { return text }
	if toTenant {
		payload.Namespace, payload.Endpoint, redactForReader = "", "", admission.RedactForTenant
	}
	if e := s.Directory.ByID(state.ID); e != nil {
		spec := e.Spec()
		payload.Name, payload.Host, payload.Tenant = e.DisplayName(), check.HostOf(e.URL), e.Tenant
		payload.ExternalID, payload.Metadata = spec.ExternalID, spec.Metadata
	}
	if last := state.LastFailure; !last.At.IsZero() {
		payload.LastFailure = &noticeFailure{At: inSeconds(last.At), ResponseStatus: last.ResponseStatus, Error: redactForReader(last.Error)}
	}
	if n.Field == webhook.FieldExhausted {
		payload.Delivery = &noticeDelivery{
			ID: n.Job.DeliveryID, EventID: n.Job.EventID, Field: n.Job.Field,
			Attempt: n.Attempt.Number, ResponseStatus: n.Attempt.ResponseStatus, Error: redactForReader(n.Attempt.Error),
		}
	}
	return payload
}
