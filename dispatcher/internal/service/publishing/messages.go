package publishing

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// SourceMessage is what a source has read, with the event that it stands for.
type SourceMessage struct {
	Event webhook.Publication
	// Key is the same whenever the message is read again.
	Key string
	// Start is the first bytes of its body, and Size the length of all of it.
	Start []byte
	Size  int
}

// RejectedMessage is the payload of entrega.source.rejected. Receivers depend on its keys.
type RejectedMessage struct {
	Type          string `json:"type"`
	Namespace     string `json:"namespace"`
	Source        string `json:"source"`
	Cause         string `json:"cause"`
	Field         string `json:"field,omitempty" doc:"The event's, if that could be read."`
	Tenant        string `json:"tenant,omitempty" doc:"Likewise."`
	Size          int    `json:"size" doc:"Of the whole message, in bytes."`
	Truncated     bool   `json:"truncated"`
	Message       string `json:"message,omitempty" doc:"Its first 64 KiB, if they are UTF-8."`
	MessageBase64 []byte `json:"messageBase64,omitempty" doc:"Those bytes, if they are not."`
}

// SourceTotals count what has become of messages.
type SourceTotals struct{ Accepted, Repeated, Rejected int }

// PublishMessages commits, in order, an event for each message: its own, or else an entrega.source.rejected.
// After an error some may have committed, and the totals have those that are known to. Trying again is safe.
func (s *Service) PublishMessages(ctx context.Context, namespace, source string, messages []SourceMessage) (totals SourceTotals, err error) {
	err = s.publishMessages(ctx, namespace, source, messages, &totals)
	s.Telemetry.SourceMessages(totals.Accepted, totals.Repeated, totals.Rejected)
	return totals, err
}

// publishMessages halves a group that the store refuses as a whole, until the message at fault is alone.
func (s *Service) publishMessages(ctx context.Context, namespace, source string, messages []SourceMessage, totals *SourceTotals) error {
	err := s.publishTogether(ctx, namespace, source, messages, totals)
	refusal, _ := errors.AsType[*webhook.Error](err)
	switch {
	case !isPermanent(refusal):
		return err
	case len(messages) > 1:
		half := len(messages) / 2
		if err := s.publishMessages(ctx, namespace, source, messages[:half], totals); err != nil {
			return err
		}
		return s.publishMessages(ctx, namespace, source, messages[half:], totals)
	}
	alone := messages[0]
	alone.Event.Unreadable = cmp.Or(alone.Event.Unreadable, refusal)
	if err = s.publishTogether(ctx, namespace, source, []SourceMessage{alone}, totals); webhook.KindOf(err) != webhook.Conflict {
		return err
	}
	// The same message has been rejected before, with a differently worded cause.
	totals.Repeated++
	return nil
}

func isPermanent(refusal *webhook.Error) bool {
	return refusal != nil &&
		(refusal.Kind == webhook.Malformed || refusal.Kind == webhook.Invalid || refusal.Kind == webhook.TooLarge || refusal.Kind == webhook.Conflict)
}

func (s *Service) publishTogether(ctx context.Context, namespace, source string, messages []SourceMessage, totals *SourceTotals) error {
	r, err := s.Admission.Begin(auth.Source(namespace, source))
	if err != nil {
		return err
	}
	defer r.End()
	events, size := make([]webhook.Publication, len(messages)), 0
	for i := range messages {
		events[i], size = messages[i].Event, size+admission.RowBytes+max(len(messages[i].Event.Payload), len(messages[i].Start))
	}
	if err := r.Memory.HoldBody(ctx, size); err != nil {
		return err
	}
	receipts, err := s.publish(ctx, r, events, func(i int, refusal *webhook.Error) bool {
		if isPermanent(refusal) {
			events[i] = messages[i].rejection(namespace, source, refusal.Message)
		}
		return isPermanent(refusal)
	})
	for i := range receipts {
		switch {
		case receipts[i].Repeated:
			totals.Repeated++
		case events[i].Field == webhook.FieldSourceRejected:
			totals.Rejected++
		default:
			totals.Accepted++
		}
	}
	return err
}

func (m *SourceMessage) rejection(namespace, source, cause string) webhook.Publication {
	shorten := func(text string) string { return fmt.Sprintf("%.1000s", text) }
	payload := RejectedMessage{
		Type: webhook.FieldSourceRejected, Namespace: namespace, Source: source, Cause: webhook.Excerpt(cause),
		Field: shorten(m.Event.Field), Tenant: shorten(m.Event.Tenant), Size: m.Size, Truncated: len(m.Start) < m.Size,
	}
	text := m.Start
	// The cut may have fallen inside a character.
	for cut := 1; payload.Truncated && cut < utf8.UTFMax && cut <= len(m.Start) && !utf8.Valid(text); cut++ {
		text = m.Start[:len(m.Start)-cut]
	}
	if utf8.Valid(text) {
		payload.Message = string(text)
	} else {
		payload.MessageBase64 = m.Start
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(payload) // Its types always encode.
	return webhook.Publication{
		Field: webhook.FieldSourceRejected, Payload: bytes.TrimSpace(encoded.Bytes()),
		IdempotencyKey: fmt.Sprintf("rejected:%x", sha256.Sum256(append([]byte(m.Key+"\x00"), m.Start...))),
	}
}
