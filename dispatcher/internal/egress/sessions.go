package egress

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"sync"
	"sync/atomic"
	"unique"
)

const (
	// sessionMemory holds about 20,000 sessions with a public authority's certificates.
	sessionMemory = 40 << 20
	// maxSessionBytes keeps one server from pushing out the sessions of many.
	maxSessionBytes = 32 << 10
	// sessionOverhead is what the map and the slices take for a session.
	sessionOverhead = 256
)

// sessionKey holds all that a server may have tied to a session, so a session never serves other credentials.
type sessionKey struct {
	address     string
	tenant      bool
	credentials [sha256.Size]byte
	// pem stands for the client's certificate and the authorities that it trusts, which a resumed handshake leaves out.
	pem [sha256.Size]byte
}

// session is a TLS session in its encoded form. Most of that is the issuers' certificates, which all sessions share.
type session struct {
	ticket []byte
	// The state is own[0], issuers[0], own[1] and so on.
	own     [][]byte
	issuers []unique.Handle[string]
	size    int
	// challenged is true if the server asked for a client certificate, which it does not do again when it resumes.
	challenged bool
}

// sessions keeps the latest TLS session with each server, so that the next handshake needs no certificates.
type sessions struct {
	limit int

	mu   sync.Mutex
	all  map[sessionKey]*session
	size int
	// issuers counts the uses of each certificate, whose bytes are in size once.
	issuers map[unique.Handle[string]]int
}

func newSessions(limit int) *sessions {
	return &sessions{limit: limit, all: map[sessionKey]*session{}, issuers: map[unique.Handle[string]]int{}}
}

func (s *sessions) get(key sessionKey) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[key]
}

// put replaces a session, or removes it if next is nil. It makes room at random, because servers that
// take turns would each lose their session just before its use if the oldest went first.
func (s *sessions) put(key sessionKey, next *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(key)
	if next == nil {
		return
	}
	s.count(next, 1)
	for victim := range s.all {
		if s.size <= s.limit {
			break
		}
		s.remove(victim)
	}
	s.all[key] = next
}

func (s *sessions) remove(key sessionKey) {
	if old := s.all[key]; old != nil {
		delete(s.all, key)
		s.count(old, -1)
	}
}

// count adds a session to the size if sign is 1, and takes it away if sign is -1.
func (s *sessions) count(one *session, sign int) {
	s.size += sign * one.size
	for _, issuer := range one.issuers {
		before := s.issuers[issuer]
		s.issuers[issuer] += sign
		if before == 0 || before+sign == 0 {
			s.size += sign * len(issuer.Value())
		}
		if before+sign == 0 {
			delete(s.issuers, issuer)
		}
	}
}

// connSessions is the tls.ClientSessionCache of one connection. It ignores the keys of crypto/tls, which hold only the host's name.
type connSessions struct {
	of  *sessions
	key sessionKey
	// stored is the session to resume, or nil. offered is set once the handshake has taken it.
	stored  *session
	offered bool
	// challenged is the connection's.
	challenged *atomic.Bool
	// issuers are those that the handshake has met.
	issuers []*x509.Certificate
}

// noteIssuers is a tls.Config's VerifyConnection. It adds no check to the usual ones.
func (c *connSessions) noteIssuers(state tls.ConnectionState) error {
	c.issuers = append(c.issuers[:0], state.PeerCertificates[1:]...)
	for _, chain := range state.VerifiedChains {
		c.issuers = append(c.issuers, chain[1:]...)
	}
	return nil
}

func (c *connSessions) Get(string) (*tls.ClientSessionState, bool) {
	stored := c.stored
	if stored == nil {
		return nil, false
	}
	c.stored, c.offered = nil, true
	c.challenged.Store(stored.challenged)
	encoded := bytes.Clone(stored.own[0])
	for i, issuer := range stored.issuers {
		encoded = append(append(encoded, issuer.Value()...), stored.own[i+1]...)
	}
	state, err := tls.ParseSessionState(encoded)
	if err != nil {
		return nil, false
	}
	resumable, err := tls.NewResumptionState(stored.ticket, state)
	return resumable, err == nil
}

func (c *connSessions) Put(_ string, resumable *tls.ClientSessionState) {
	c.of.put(c.key, c.encode(resumable))
}

// encode returns nil for a session that is not to be kept.
func (c *connSessions) encode(resumable *tls.ClientSessionState) *session {
	ticket, state, err := resumable.ResumptionState()
	if err != nil || state == nil {
		return nil
	}
	rest, err := state.Bytes()
	if err != nil || len(ticket)+len(rest) > maxSessionBytes {
		return nil
	}
	s := &session{ticket: bytes.Clone(ticket), challenged: c.challenged.Load(), size: sessionOverhead + len(c.key.address) + len(ticket)}
	keep := func(part []byte) { s.own, s.size = append(s.own, bytes.Clone(part)), s.size+len(part) }
	for _, issuer := range c.issuers {
		if before, after, found := bytes.Cut(rest, issuer.Raw); found {
			keep(before)
			s.issuers, rest = append(s.issuers, unique.Make(string(issuer.Raw))), after
		}
	}
	keep(rest)
	return s
}
