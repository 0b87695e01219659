package broker_test

import (
	"bytes"
	"net"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// rewritingConn edits in place what a client sends. The client writes each of its small requests whole.
type rewritingConn struct {
	net.Conn
	rewrite func([]byte)
}

func (c rewritingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.rewrite(p[:n])
	return n, err
}

func sourceRewritten(q *brokertest.Queue, rewrite func([]byte)) source {
	s := sourceOf(q)
	s.url = q.URL(brokerurl.Source, listen("127.0.0.1", func(conn net.Conn) { splice(rewritingConn{conn, rewrite}, q.Address) }))
	return s
}

// forbidDeclaring has the server close the channel with ACCESS_REFUSED at every queue.declare, as RabbitMQ 4.2.6 does
// for a user without the configure right. It turns the request into an active one for a reserved name.
func forbidDeclaring(request []byte) {
	if at := bytes.Index(request, []byte("\x00\x32\x00\x0a\x00\x00")); at >= 0 {
		name := request[at+7:]
		copy(name, "amq.")
		name[request[at+6]] = 0
	}
}

// hideStreamOffset makes the server ignore that argument, as older and other servers do.
func hideStreamOffset(request []byte) {
	copy(request, bytes.ReplaceAll(request, []byte("x-stream-offset"), []byte("x-ignore-offset")))
}

var _ = Describe("A RabbitMQ source", func() {
	DescribeTable("refuses a stream by name, and reads the other types of queue", func(rewrite func([]byte)) {
		Expect(errorOf(sourceRewritten(newQueue(brokerurl.AMQP, ".stream"), rewrite).open())).To(And(beRefused(broker.Other), MatchError(ContainSubstring("is a stream"))))
		for _, suffix := range []string{".classic", ".quorum"} {
			q, sent := newQueue(brokerurl.AMQP, suffix), numbered(0, 3)
			Expect(q.Put(ctx, sent...)).To(Succeed())
			Expect(must(sourceRewritten(q, rewrite).open()).take(3)).To(haveBodies(sent), suffix)
		}
	}, Entry("as the server is", func([]byte) {}), Entry("without the right to declare", forbidDeclaring), Entry("where arguments are not checked", hideStreamOffset))

	It("goes on reading without the right to count", func() {
		q, sent := newQueue(brokerurl.AMQP, ""), numbered(0, 100)
		Expect(q.Put(ctx, sent...)).To(Succeed())
		r := must(sourceRewritten(q, forbidDeclaring).open())
		got := r.take(1)
		Expect(r.Backlog(ctx)).To(BeEquivalentTo(broker.UnknownBacklog))
		Expect(append(got, r.take(100-len(got))...)).To(haveBodies(sent))
	})

	It("holds only the beginnings of large messages that the server sends ahead", func() {
		q := newQueue(brokerurl.AMQP, "")
		Expect(q.Put(ctx, slices.Repeat([]brokertest.Message{{Body: strings.Repeat("x", 2<<20)}}, 20)...)).To(Succeed())
		limit := liveHeap() + 20<<20
		got := must(sourceOf(q).open()).take(20)
		Expect(liveHeap()).To(BeNumerically("<", limit))
		Expect(got).To(HaveEach(HaveField("Size", 2<<20)))
	})
})
