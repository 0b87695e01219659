package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/net/dns/dnsmessage"
)

// podSearch is what a pod's resolv.conf adds to the name of its server, with two search domains from its node.
const podSearch = "search shop.svc.cluster.test svc.cluster.test cluster.test node.test region.test\noptions ndots:5\n"

// nameServer answers DNS queries on a loopback address, and counts them.
type nameServer struct {
	conn    *net.UDPConn
	lookUp  func(name string) (netip.Addr, bool)
	queries atomic.Int64
}

// startNameServer listens on port 53, because resolv.conf can name no other.
func startNameServer(lookUp func(string) (netip.Addr, bool)) (*nameServer, error) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 53, byte(rand.IntN(256)), 1), Port: 53})
	if err != nil {
		return nil, fmt.Errorf("the name server needs root, or net.ipv4.ip_unprivileged_port_start=53: %w", err)
	}
	s := &nameServer{conn: conn, lookUp: lookUp}
	go s.serve()
	// A burst of dials would overflow the default buffer, and each lost query costs 5 s.
	return s, conn.SetReadBuffer(4 << 20)
}

func (s *nameServer) serve() {
	for packet := make([]byte, 1500); ; {
		n, client, err := s.conn.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		s.queries.Add(1)
		if reply, err := s.answer(&query).Pack(); err == nil {
			_, _ = s.conn.WriteToUDPAddrPort(reply, client) // A client that gets no reply asks again.
		}
	}
}

func (s *nameServer) answer(query *dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true}, Questions: query.Questions}
	address, known := s.lookUp(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case !known:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 60},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply
}

// launcher returns a command that runs its arguments with a resolv.conf of their own, which names this server alone.
// The program replaces the command, and so has its process id.
func (s *nameServer) launcher(dir, settings string) ([]string, error) {
	file, err := os.CreateTemp(dir, "resolv-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, "nameserver %s\n%s", s.conn.LocalAddr().(*net.UDPAddr).IP, settings)
	return []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, file.Name()}, err
}
