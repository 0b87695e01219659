package sqs

import (
	"bytes"
	"encoding/json"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// unwrapSNS replaces a notification with the message that was published to SNS, as raw delivery would have sent it.
// It leaves any other message as it is.
func unwrapSNS(m *broker.Incoming) {
	// A map matches keys exactly, where a struct would take an event's own "type" and "message" for SNS's.
	var envelope map[string]json.RawMessage
	if !bytes.Contains(m.Body, []byte(`"TopicArn"`)) || json.Unmarshal(m.Body, &envelope) != nil {
		return
	}
	text := func(key string) (value string) {
		_ = json.Unmarshal(envelope[key], &value) // What is missing or no string stays empty.
		return value
	}
	topic, id, message := text("TopicArn"), text("MessageId"), text("Message")
	if text("Type") != "Notification" || topic == "" || id == "" || message == "" {
		return
	}
	// SNS may deliver one notification as two SQS messages.
	m.Body, m.Size, m.Identity = []byte(message), len(message), topic+"/"+id
	var attributes map[string]struct{ Value string }
	_ = json.Unmarshal(envelope["MessageAttributes"], &attributes) // A notification need not have any.
	for name, attribute := range attributes {
		m.Headers[name] = attribute.Value
	}
	m.Headers["sns-topic-arn"] = topic
	if subject := text("Subject"); subject != "" {
		m.Headers["sns-subject"] = subject
	}
}
