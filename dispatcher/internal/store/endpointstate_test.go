package store_test

import (
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// changedSince returns the names of the endpoints that have changed, and moves the mark past them.
func (r *replica) changedSince(mark *queue.EndpointMark) (names []string) {
	next, _, err := r.Endpoints.ChangedEndpoints(ctx, *mark, func(state *webhook.EndpointState) { names = append(names, state.Name) })
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	*mark = next
	return names
}
