package leasing

import (
	"sync/atomic"

	"github.com/go-logr/logr"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Change is something that happens to a lease.
type Change int

// A lease is Taken, and ends in one of the other three ways.
const (
	Taken Change = iota
	// Released is a lease that was idle, or whose holder is stopping.
	Released
	HandedOver
	// Lost is a lease whose session lapsed, or that the store has given to another holder.
	Lost
	changes
)

var changeMessages = [changes]string{"Took a lease", "Released a lease", "Handed a lease over", "Lost a lease"}

// Journal logs what happens to leases: in sums, and one by one only at a higher verbosity. It is safe for concurrent use.
type Journal struct {
	Logger logr.Logger
	counts [changes]atomic.Int64
}

// Note counts a change. successor is the session that a lease was handed to.
func (j *Journal) Note(change Change, endpoint *webhook.EndpointLifecycle, successor string) {
	j.counts[change].Add(1)
	if log := j.Logger.V(1); log.Enabled() {
		if successor != "" {
			log = log.WithValues("successor", successor)
		}
		log.Info(changeMessages[change], "namespace", endpoint.Namespace, "endpoint", endpoint.Name)
	}
}

// Summarize logs one line for the changes since the last, if there have been any.
func (j *Journal) Summarize(held int) {
	var n [changes]int64
	for change := range n {
		n[change] = j.counts[change].Swap(0)
	}
	if n != [changes]int64{} {
		j.Logger.Info("Leases changed", "taken", n[Taken], "released", n[Released], "handedOver", n[HandedOver], "lost", n[Lost], "held", held)
	}
}
