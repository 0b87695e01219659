package sqs

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/awsapi"
)

// NewProducer implements broker.NewProducer.
func NewProducer(_ context.Context, s *broker.Server) (broker.Producer, error) {
	return new(newQueue(s)), nil
}

type sendRequest struct {
	QueueURL        string `json:"QueueUrl"`
	MessageBody     string
	Attributes      map[string]attribute `json:"MessageAttributes"`
	GroupID         string               `json:"MessageGroupId,omitempty"`
	DeduplicationID string               `json:"MessageDeduplicationId,omitempty"`
}

var groupID = regexp.MustCompile(`^[!-~]{1,128}$`)

func (q *queue) Send(ctx context.Context, m *broker.Outgoing) error {
	headers, err := json.Marshal(m.Headers)
	if err != nil {
		return err
	}
	request := sendRequest{QueueURL: q.url, MessageBody: string(m.Body), Attributes: map[string]attribute{headersAttribute: {"String", string(headers)}}}
	if q.fifo {
		request.GroupID, request.DeduplicationID = cmp.Or(m.Tenant, "entrega"), m.ID
		if !groupID.MatchString(request.GroupID) {
			request.GroupID = fmt.Sprintf("%x", sha256.Sum256([]byte(m.Tenant)))
		}
	}
	reply, err := call[struct{ MD5OfMessageBody string }](ctx, q, "SendMessage", request, awsapi.SmallReply)
	if err == nil && reply.MD5OfMessageBody != fmt.Sprintf("%x", md5.Sum(m.Body)) {
		return broker.Refusef(broker.Other, "the answer does not have the body's digest")
	}
	return err
}
