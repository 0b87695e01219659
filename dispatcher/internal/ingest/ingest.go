// Package ingest reads EventSources and publishes their messages. A message is acknowledged only after its event has
// committed, and has the same idempotency key whenever it is read. So a crash, or a moment in which two replicas
// read one source, loses nothing and repeats nothing.
package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	assignEvery  = 500 * time.Millisecond
	peersTimeout = 5 * time.Second
	// maxPerNamespace bounds the connections and the messages in hand that one namespace can cause.
	maxPerNamespace = 20
)

// Options are all required.
type Options struct {
	// Sources returns them all, by namespace and name.
	Sources func() []*sources.Source
	// WriteStatus writes nothing if the source has changed or gone since before was read.
	WriteStatus func(ctx context.Context, before, after *entregav1.EventSource) (written bool, err error)
	// Replicas returns this replica's name, and those of all that may read sources.
	Replicas func(context.Context) (self string, all []string, err error)
	Dialer   *egress.Dialer
	// Decode reads a message that is a POST /events body or a CloudEvent.
	Decode          func(context.Context, http.Header, []byte) (webhook.Publication, error)
	Publish         func(ctx context.Context, namespace, source string, messages []publishing.SourceMessage) (publishing.SourceTotals, error)
	MaxPayloadBytes int
	Clock           clock.PassiveClock
	Logger          logr.Logger
}

// Run reads this replica's share of the sources until ctx ends.
func Run(ctx context.Context, opts Options) {
	readers := map[types.UID]*reader{}
	var running sync.WaitGroup
	defer running.Wait()
	var self string
	var replicas []string
	for ; ctx.Err() == nil; sleep.For(ctx, assignEvery) {
		list := opts.Sources()
		if len(list) > 0 {
			// While the store does not answer, the sources stay where they are.
			bounded, cancel := context.WithTimeout(ctx, peersTimeout)
			if name, all, err := opts.Replicas(bounded); err == nil {
				self, replicas = name, all
			}
			cancel()
		}
		own, surplus := map[types.UID]bool{}, surplusOf(list)
		for _, s := range list {
			uid := s.Object.UID
			own[uid] = len(replicas) > 0 && ownerOf(uid, replicas) == self
			if !own[uid] {
				continue
			}
			if readers[uid] == nil {
				r := newReader(ctx, &opts, s)
				readers[uid] = r
				running.Go(r.reportUntilStopped)
			}
			readers[uid].update(s, surplus[uid], &running)
		}
		for uid, r := range readers {
			if !own[uid] {
				r.stop()
				delete(readers, uid)
			}
		}
	}
}

// ownerOf hashes each replica with the source, so that one which comes or goes moves only its own share.
func ownerOf(source types.UID, replicas []string) string {
	rank := func(replica string) string {
		sum := sha256.Sum256([]byte(replica + string(source)))
		return string(sum[:])
	}
	return slices.MaxFunc(replicas, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}

// surplusOf finds the newest sources of a namespace that has too many. Paused ones do not count.
func surplusOf(list []*sources.Source) map[types.UID]bool {
	oldestFirst := slices.SortedStableFunc(slices.Values(list), func(a, b *sources.Source) int {
		return a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time)
	})
	counts, surplus := map[string]int{}, map[types.UID]bool{}
	for _, s := range oldestFirst {
		if !s.Object.Spec.Paused {
			counts[s.Object.Namespace]++
			surplus[s.Object.UID] = counts[s.Object.Namespace] > maxPerNamespace
		}
	}
	return surplus
}
