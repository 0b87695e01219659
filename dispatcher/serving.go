package dispatcher

import (
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/endpointrepo"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

func (d *dispatcher) newService(st *store.Store, view *kube.View) *service.Service {
	return service.New(service.Options{
		Store: st, Directory: view.Directory, Defaults: d.defaults, EventTypes: view.EventTypes, InternalFields: view.InternalFields,
		Sources: view.Sources, Keys: view.Keys, Suspensions: view.Suspensions, Serves: view.Namespaces.Serves,
		Repository: endpointrepo.New(endpointrepo.Options{
			Client: view.Client, Cache: view.Cache, Directory: view.Directory, Defaults: d.defaults,
			Fingerprint: st.Copier.Fingerprint, Clock: clock.RealClock{},
		}),
		Send: d.sending.sendNow, CheckURL: d.sending.checkURL,
		Telemetry: d.telemetry, Clock: clock.RealClock{}, MaxPayloadBytes: d.MaxPayloadBytes, Namespaces: d.Namespaces,
		PublicURL: d.PublicURL, ConfirmNamespace: view.Identities.Confirm,
	})
}
