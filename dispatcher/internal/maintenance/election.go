package maintenance

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// Election finds the leader, the replica that maintains the store. Two that both believe so for a moment only do work twice.
type Election struct {
	Store  Store
	Logger logr.Logger

	leads atomic.Bool
	peers atomic.Pointer[[]store.Peer]
}

// Run picks the first of the replicas that are not shutting down, which advertise a negative load.
func (e *Election) Run(ctx context.Context) error {
	peers, err := e.Store.Peers(ctx)
	if err != nil {
		return err
	}
	e.peers.Store(&peers)
	first := slices.IndexFunc(peers, func(p store.Peer) bool { return p.Busy >= 0 })
	leads := first >= 0 && peers[first].Session == e.Store.Cluster().Session().ID()
	led := e.leads.Swap(leads)
	if led != leads && len(peers) > 1 {
		e.Logger.Info("Maintenance of the store has changed hands", "thisReplica", leads)
	}
	return nil
}

// Leads reports whether this replica won the latest election.
func (e *Election) Leads() bool { return e.leads.Load() }

// sessions returns those of the replicas that took part in the latest election.
func (e *Election) sessions() (sessions []string) {
	if peers := e.peers.Load(); peers != nil {
		for _, p := range *peers {
			sessions = append(sessions, p.Session)
		}
	}
	return sessions
}

func (e *Election) ifLeading(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !e.Leads() {
			return nil
		}
		return run(ctx)
	}
}
