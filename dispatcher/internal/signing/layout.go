package signing

import (
	"crypto/hmac"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"strconv"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Message is what an attempt's placeholders stand for.
type Message struct {
	Job *webhook.Job
	At  time.Time
}

func (m Message) fill(text []byte, parts []signature.Part) []byte {
	for _, part := range parts {
		switch text = append(text, part.Text...); part.Then {
		case signature.ID:
			text = append(text, m.Job.EventID...)
		case signature.DeliveryID:
			text = append(text, m.Job.DeliveryID...)
		case signature.Field:
			text = append(text, m.Job.Field...)
		case signature.Timestamp:
			text = strconv.AppendInt(text, m.At.Unix(), 10)
		case signature.TimestampRFC3339:
			text = m.At.UTC().AppendFormat(text, time.RFC3339)
		}
	}
	return text
}

// headerValue drops the spaces that HTTP/1.1 would drop and that HTTP/2 forbids.
func headerValue(text []byte) string { return strings.Trim(string(text), " ") }

// Header returns the value of a header that goes with a signature.
func (m Message) Header(h *signature.Header) string {
	return headerValue(m.fill(make([]byte, 0, 64), h.Value))
}

// Sign returns the value of a layout's signature header. previous is nil outside a rotation.
func (m Message) Sign(l *signature.Layout, current, previous *Key) string {
	text := m.item(m.fill(make([]byte, 0, 256), l.Value.Before), l, current)
	if previous != nil && l.Separator != "" {
		text = m.item(append(text, l.Separator...), l, previous)
	}
	return headerValue(m.fill(text, l.Value.After))
}

func (m Message) item(text []byte, l *signature.Layout, k *Key) []byte {
	if k == HiddenKey {
		return append(text, webhook.Hidden...)
	}
	s := k.signer()
	defer k.place.Store(s)
	mac := s.macOf(l)
	mac.Reset()
	mac.Write(m.fill(s.scratch[:0], l.Content.Before))
	mac.Write(m.Job.Payload)
	mac.Write(m.fill(s.scratch[:0], l.Content.After))
	sum := mac.Sum(s.scratch[:0])
	if text = m.fill(text, l.Item.Before); l.Base64 {
		text = base64.StdEncoding.AppendEncode(text, sum)
	} else {
		text = hex.AppendEncode(text, sum)
	}
	return m.fill(text, l.Item.After)
}

func (s *signer) macOf(l *signature.Layout) hash.Hash {
	mac := &s.others[l.Algorithm][0]
	if l.DecodesKey {
		mac = &s.others[l.Algorithm][1]
	}
	if *mac == nil {
		key := []byte(s.key.secret)
		if l.DecodesKey {
			key, _ = signature.DecodedKey(s.key.secret)
		}
		*mac = hmac.New(l.Algorithm.New, key)
	}
	return *mac
}
