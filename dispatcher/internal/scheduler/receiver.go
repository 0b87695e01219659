package scheduler

import (
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// receiverHealth is what the latest attempt has shown of a receiver.
type receiverHealth uint8

const (
	unproven receiverHealth = iota
	answering
	timingOut
)

// remembered is the size of each of answered's generations.
const remembered = 50_000

// answered remembers, after their lanes have closed, the endpoints whose receivers were answering.
type answered struct{ recent, older map[string]struct{} }

func (a *answered) remember(id string, health receiverHealth) {
	delete(a.older, id)
	if health != answering {
		delete(a.recent, id)
		return
	}
	if a.recent == nil || len(a.recent) == remembered {
		a.older, a.recent = a.recent, map[string]struct{}{}
	}
	a.recent[id] = struct{}{}
}

// health is what a new lane assumes of its receiver. The stored failures come first, since they include other replicas' attempts.
func (a *answered) health(state *webhook.EndpointState) receiverHealth {
	_, recent := a.recent[state.ID]
	_, older := a.older[state.ID]
	switch {
	case state.FailureCount > 0 && strings.HasPrefix(state.LastFailure.Error, webhook.TimeoutPrefix):
		return timingOut
	case state.FailureCount > 0, recent, older:
		return answering
	default:
		return unproven
	}
}
