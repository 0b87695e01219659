package dispatcher

import (
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

func (d *dispatcher) newService(st *store.Store, view *kube.View) *service.Service {
	return service.New(service.Options{
		Store: st, Registry: registry.Of(view, d.defaults), Send: d.sending.sendNow, CheckURL: d.sending.checkURL,
		Telemetry: d.telemetry, Clock: clock.RealClock{}, MaxPayloadBytes: d.MaxPayloadBytes, Namespaces: d.Namespaces,
		PublicURL: d.PublicURL, ConfirmNamespace: view.Identities.Confirm,
	})
}
