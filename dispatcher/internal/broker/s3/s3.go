// Package s3 writes each delivery or batch as an object.
package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"mime"
	"net/http"
	"path"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/awsapi"
)

type producer struct {
	*awsapi.Client
	server *broker.Server
}

// NewProducer implements broker.NewProducer.
func NewProducer(_ context.Context, s *broker.Server) (broker.Producer, error) {
	return &producer{awsapi.New(s), s}, nil
}

// Send writes the same key on every attempt, so a repeat replaces the object.
func (p *producer) Send(ctx context.Context, m *broker.Outgoing) error {
	// A bucket with Object Lock requires this digest.
	digest := md5.Sum(m.Body)
	header := http.Header{"Content-Md5": {base64.StdEncoding.EncodeToString(digest[:])}}
	for name, value := range m.Headers {
		if name == "content-type" {
			header.Set(name, value)
		} else {
			header.Set("X-Amz-Meta-"+name, mime.BEncoding.Encode("UTF-8", value))
		}
	}
	key := path.Join("/", p.server.Name, p.server.Prefix, m.CreatedAt.UTC().Format("2006/01/02"), m.ID+".json")
	reply, _, err := p.Do(ctx, http.MethodPut, key, header, m.Body, awsapi.SmallReply)
	if err == nil && reply.Get("Etag") == "" {
		return broker.Refusef(broker.Other, "the answer has no ETag, so it is not from S3")
	}
	return err
}
