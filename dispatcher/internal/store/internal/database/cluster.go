package database

import "context"

// Cluster is this dispatcher's place among those that share the store.
type Cluster interface {
	// Session is the identity under which leases are taken now. It is replaced if it lapses.
	Session() Session
	// Confirm makes a transaction fail unless it runs on the server on which the session began. Another
	// one may lack commits that the session has seen.
	Confirm(ctx context.Context, tx Tx, s Session) error
	// Peers lists the live sessions, this one included, by id.
	Peers(ctx context.Context, q Querier) ([]Peer, error)
	// Advertise tells the peers how many endpoints keep this dispatcher busy.
	Advertise(busy int)
	// Wake asks a peer to look at an endpoint. It may be lost, and never blocks.
	Wake(session, endpointID string)
	// Woken yields the endpoints that peers have asked this dispatcher to look at.
	Woken() <-chan string
	// Published tells a peer that a namespace has new deliveries for it. It may be lost, and never blocks.
	Published(session, namespace string)
	// Arrivals yields the namespaces that peers have published to, and now and then "" for any.
	Arrivals() <-chan string
	// Leave ends the session, which frees its leases at once.
	Leave(ctx context.Context) error
}

// Session is a stretch of time in which a dispatcher is known to be alive.
type Session interface {
	ID() string
	// Context is cancelled before any peer may take the session's leases.
	Context() context.Context
	// Alive reads the clock, so it is right even in a process that has just been thawed.
	Alive() bool
}

// Peer is a live session.
type Peer struct {
	Session string
	Busy    int
}
