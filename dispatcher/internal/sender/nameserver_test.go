package sender_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/net/dns/dnsmessage"
)

// The name server resolves the first of these names, fails for the second and never answers for the third.
const (
	knownName  = "crm.test"
	brokenName = "broken.test"
	silentName = "silent.test"
)

// nameServer answers every lookup of a fixture, so that none leaves the machine.
type nameServer struct {
	conn    net.PacketConn
	queries atomic.Int64

	mu        sync.Mutex
	addresses []string
}

func newNameServer() *nameServer {
	GinkgoHelper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	n := &nameServer{conn: conn}
	go n.serve()
	return n
}

func (n *nameServer) resolver() *net.Resolver {
	// A lookup outlives its attempt, and would outlive the spec.
	spec, end := context.WithCancel(context.Background())
	DeferCleanup(end)
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(spec, "udp", n.conn.LocalAddr().String())
		if err == nil {
			context.AfterFunc(spec, func() { _ = conn.Close() })
		}
		return conn, err
	}}
}

// point gives knownName its addresses.
func (n *nameServer) point(addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses = addresses
}

func (n *nameServer) serve() {
	buffer := make([]byte, 1500)
	for {
		size, client, err := n.conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		n.queries.Add(1)
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil {
			continue
		}
		if packed, err := n.answer(query).Pack(); err == nil && hostOf(query) != silentName {
			_, _ = n.conn.WriteTo(packed, client)
		}
	}
}

func hostOf(query dnsmessage.Message) string {
	return strings.TrimSuffix(query.Questions[0].Name.String(), ".")
}

func (n *nameServer) answer(query dnsmessage.Message) *dnsmessage.Message {
	n.mu.Lock()
	defer n.mu.Unlock()
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	question := query.Questions[0]
	switch {
	case strings.HasPrefix(hostOf(query), brokenName):
		reply.RCode = dnsmessage.RCodeServerFailure
	case hostOf(query) != knownName:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		for _, address := range n.addresses {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
			})
		}
	}
	return reply
}
