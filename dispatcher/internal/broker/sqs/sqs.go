// Package sqs writes to a queue and reads one, standard or FIFO.
package sqs

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/awsapi"
)

// headersAttribute holds all headers as a JSON object, because a message has only ten attributes.
const headersAttribute = "entrega-headers"

type queue struct {
	*awsapi.Client
	url  string
	fifo bool
}

func newQueue(s *broker.Server) queue {
	client := awsapi.New(s)
	return queue{client, client.URL("/" + s.Scope + "/" + s.Name).String(), strings.HasSuffix(s.Name, ".fifo")}
}

type attribute struct {
	DataType    string
	StringValue string
}

var errNotSQS = broker.Refusef(broker.Other, "the answer is not from SQS")

// call makes one request of SQS's JSON protocol.
func call[Reply, Request any](ctx context.Context, q *queue, action string, request Request, limit int) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	header := http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"AmazonSQS." + action}}
	if _, body, err = q.Do(ctx, http.MethodPost, "/", header, body, limit); err == nil && json.Unmarshal(body, &reply) != nil {
		err = errNotSQS
	}
	return reply, err
}
