package service

import (
	"encoding/json"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// notice is the payload of an operational event. Receivers depend on its keys.
type notice struct {
	Type           string          `json:"type"`
	Namespace      string          `json:"namespace"`
	Endpoint       string          `json:"endpoint"`
	EndpointID     string          `json:"endpointId"`
	Tenant         string          `json:"tenant,omitempty"`
	FailureCount   int             `json:"failureCount"`
	FailingSince   time.Time       `json:"failingSince,omitzero"`
	DisabledAt     time.Time       `json:"disabledAt,omitzero"`
	DisabledReason string          `json:"disabledReason,omitempty"`
	Delivery       *noticeDelivery `json:"delivery,omitempty"`
}

type noticeDelivery struct {
	ID             string `json:"id"`
	EventID        string `json:"eventId"`
	Field          string `json:"field"`
	Attempt        int    `json:"attempt"`
	ResponseStatus int    `json:"responseStatus,omitempty"`
	Error          string `json:"error,omitempty"`
}

// Announce is the store's hook of that name. It runs on the store's writer, so filters are postponed.
func (s *Service) Announce(n webhook.Notice) (webhook.Publication, bool) {
	state := &n.Endpoint
	p := webhook.Publication{Field: n.Field}
	for _, e := range s.registry.Subscribers(state.Namespace, "", n.Field) {
		p.Targets = append(p.Targets, e.PostponedTarget())
	}
	if len(p.Targets) == 0 {
		return p, false
	}
	payload := notice{
		Type: n.Field, Namespace: state.Namespace, Endpoint: state.Name, EndpointID: state.ID, FailureCount: state.FailureCount,
		FailingSince: state.FailingSince.UTC().Truncate(time.Second),
		DisabledAt:   state.DisabledAt.UTC().Truncate(time.Second), DisabledReason: string(state.DisabledReason),
	}
	if e := s.registry.ByID(state.ID); e != nil {
		payload.Tenant = e.Tenant
	}
	if n.Field == webhook.FieldExhausted {
		payload.Delivery = &noticeDelivery{
			ID: n.Job.DeliveryID, EventID: n.Job.EventID, Field: n.Job.Field,
			Attempt: n.Attempt.Number, ResponseStatus: n.Attempt.ResponseStatus, Error: n.Attempt.Error,
		}
	}
	var err error
	p.Payload, err = json.Marshal(payload)
	return p, err == nil
}
