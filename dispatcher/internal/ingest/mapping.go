package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
)

// mapping has nil for each part that it leaves as it is.
type mapping struct {
	field, tenant, key, payload *expr.Value
	// payloadPath is set if the payload is only a part of the message, which is then taken byte for byte.
	payloadPath []string
}

var pathExpression = regexp.MustCompile(`^message(\.[A-Za-z_]\w*)*$`)

func compileMapping(spec *entregav1.Mapping) (_ *mapping, err error) {
	m := &mapping{}
	for _, part := range []struct {
		name, source string
		into         **expr.Value
	}{{"field", spec.Field, &m.field}, {"tenant", spec.Tenant, &m.tenant}, {"idempotencyKey", spec.IdempotencyKey, &m.key}, {"payload", spec.Payload, &m.payload}} {
		if part.source == "" {
			continue
		}
		if *part.into, err = expr.CompileMapping(part.source); err != nil {
			return nil, fmt.Errorf("mapping.%s: %w", part.name, err)
		}
	}
	if source := strings.TrimSpace(spec.Payload); pathExpression.MatchString(source) {
		m.payloadPath = strings.Split(source, ".")
	}
	return m, nil
}

func (m *mapping) apply(in *broker.Incoming, p *webhook.Publication, maxPayloadBytes int) error {
	body := bytes.TrimPrefix(in.Body, []byte("\uFEFF"))
	headers := in.Headers
	if in.IsRow {
		// An expression may read both columns, even one that is null.
		headers = map[string]string{"field": in.Headers["field"], "tenant": in.Headers["tenant"]}
	}
	message := expr.NewMessage(body, headers)
	for _, part := range []struct {
		name  string
		value *expr.Value
		into  *string
	}{{"field", m.field, &p.Field}, {"tenant", m.tenant, &p.Tenant}, {"idempotencyKey", m.key, &p.IdempotencyKey}} {
		if part.value == nil {
			continue
		}
		result, err := part.value.Evaluate(message)
		var text string
		if err == nil && !result.IsNull() {
			text, err = result.Text()
		}
		if err != nil {
			return fmt.Errorf("mapping.%s: %w", part.name, err)
		}
		if part.value == m.tenant && text == "" && !result.IsNull() {
			return errors.New("mapping.tenant: the result is empty; give null for an event without a tenant")
		}
		// A part of the message would keep its whole decoded copy in memory.
		*part.into = strings.Clone(text)
	}
	if m.payload == nil {
		return nil
	}
	p.Payload = m.cut(body)
	if p.Payload != nil {
		return nil
	}
	result, err := m.payload.Evaluate(message)
	if err == nil {
		p.Payload, err = result.JSON(maxPayloadBytes)
	}
	if errors.Is(err, expr.ErrTooLarge) {
		return fmt.Errorf("mapping.payload: the result is over the limit of %d bytes (--max-payload-bytes)", maxPayloadBytes)
	} else if err != nil {
		return fmt.Errorf("mapping.payload: %w", err)
	}
	return nil
}

// cut returns nil if there is no such path, and the expression then says why.
func (m *mapping) cut(text []byte) []byte {
	if m.payloadPath == nil {
		return nil
	}
	for _, key := range m.payloadPath[1:] {
		members, _ := rawjson.Members(text) // What is no object has no members.
		// The last of two equal keys wins, as in an expression.
		slices.Reverse(members)
		i := slices.IndexFunc(members, func(member rawjson.Member) bool { return member.Name == key })
		if i < 0 {
			return nil
		}
		text = members[i].Value
	}
	return text
}
