package dispatcher

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/ingest"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// readSources returns when ctx ends. Sources have a guard of their own, so neither kind of exception reaches the other
// kind of connection, and they use no proxy.
func (d *dispatcher) readSources(ctx context.Context, st *store.Store, view *kube.View, svc *service.Service) {
	ingest.Run(ctx, ingest.Options{
		Sources: func() []*sources.Source { return view.Sources.List("") }, WriteStatus: view.WriteSourceStatus,
		Replicas: func(ctx context.Context) (self string, all []string, err error) {
			peers, err := st.Queue.Peers(ctx)
			for _, peer := range peers {
				// One that is shutting down advertises a negative load.
				if peer.Busy >= 0 {
					all = append(all, peer.Session)
				}
			}
			return st.Queue.Cluster().Session().ID(), all, err
		},
		Dialer: egress.NewDialer(egress.Options{Guard: egress.Guard{AllowCIDRs: d.AllowSourceCIDRs, ForSources: true}}),
		Decode: rest.DecodeMessage, Publish: svc.Publishing.PublishMessages, MaxPayloadBytes: d.MaxPayloadBytes, Clock: clock.RealClock{}, Logger: d.Logger,
	})
}
