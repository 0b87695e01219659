package nats

import (
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// A replicated consumer sends each message only once its cluster has agreed on the delivery, so the status that
// ends a request can overtake them. A responder plays that order here, since a real cluster shows it only at times.
func TestPullWaitsForMessagesBehindItsStatus(t *testing.T) {
	const batch = 3
	for description, sent := range map[string]int{"Batch Completed": batch, "Message Size Exceeds MaxBytes": batch - 1} {
		t.Run(description, func(t *testing.T) {
			g := NewWithT(t)
			s, err := server.NewServer(&server.Options{DontListen: true, NoLog: true, NoSigs: true})
			g.Expect(err).NotTo(HaveOccurred())
			s.Start()
			defer s.Shutdown()
			g.Expect(s.ReadyForConnections(time.Minute)).To(BeTrue())
			conn, err := natsgo.Connect("", natsgo.InProcessServer(s), natsgo.Timeout(time.Minute))
			g.Expect(err).NotTo(HaveOccurred())
			defer conn.Close()
			_, err = conn.Subscribe("$JS.API.CONSUMER.MSG.NEXT.stream.durable", func(request *natsgo.Msg) {
				status := natsgo.Header{"Status": {"409"}, "Description": {description}, "Nats-Pending-Messages": {strconv.Itoa(batch - sent)}}
				_ = conn.PublishMsg(&natsgo.Msg{Subject: request.Reply, Header: status})
				for range sent {
					_ = conn.PublishRequest(request.Reply, "acknowledgements", []byte("1"))
				}
			})
			g.Expect(err).NotTo(HaveOccurred())

			p, err := newPuller(&client{server: &broker.Server{}, conn: conn, alive: t.Context()},
				&jetstream.ConsumerInfo{Stream: "stream", Name: "durable", Config: jetstream.ConsumerConfig{MaxRequestBatch: batch}})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(p.next(t.Context())).To(HaveLen(sent))
		})
	}
}
