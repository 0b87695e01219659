package registry

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// Source is an EventSource with its Secrets resolved. It is never modified.
type Source struct {
	Object *entregav1.EventSource
	SourceAccess
}

// SourceAccess is how a source is reached, or why it cannot be.
type SourceAccess struct {
	Address brokerurl.Address
	Login   webhook.Login
	TLS     webhook.TLS
	// Problem is zero if there is none.
	Problem endpoint.Problem
}

// sources has them by namespace and name. The registry's mutex guards it.
type sources map[string]map[string]*Source

func (r *Registry) watchSources(ctx context.Context) {
	var loops sync.WaitGroup
	for namespace, n := range r.listings {
		watch := &kubecache.OptionalWatch[*entregav1.EventSource]{
			Client: r.client, Example: &entregav1.EventSource{}, EmptyList: &entregav1.EventSourceList{}, Kind: "EventSource",
			WithoutRights: "no new source is read", Namespace: namespace, Logger: r.opts.Logger, MayBeRefused: n.endpoints.current,
			Put: r.putSource,
			Remove: func(key client.ObjectKey) {
				r.mu.Lock()
				defer r.mu.Unlock()
				if delete(r.sources[key.Namespace], key.Name); len(r.sources[key.Namespace]) == 0 {
					delete(r.sources, key.Namespace)
				}
			},
		}
		loops.Go(func() { watch.Run(ctx) })
	}
	loops.Wait()
}

func (r *Registry) source(key client.ObjectKey) *Source {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.sources[key.Namespace][key.Name]
}

func (r *Registry) putSource(obj *entregav1.EventSource) {
	for installed := false; !installed; {
		installed = r.tryInstallSource(obj, r.source(client.ObjectKeyFromObject(obj)))
	}
}

// rebuildSource brings a source up to date with its Secrets.
func (r *Registry) rebuildSource(key client.ObjectKey) {
	for {
		if s := r.source(key); s == nil || r.tryInstallSource(s.Object, s) {
			return
		}
	}
}

// tryInstallSource is tryInstall for a source.
func (r *Registry) tryInstallSource(obj *entregav1.EventSource, previous *Source) bool {
	secrets := r.secretsOf(obj.Namespace, secretNamesOfSource(&obj.Spec))
	address, resolved, problem := endpoint.ResolveSource(&obj.Spec, secrets.lookup)
	credentials := secrets.credentials(&resolved, obj.Spec.TLS)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sources[obj.Namespace][obj.Name] != previous || !r.secrets.stillHas(obj.Namespace, secrets) {
		return false
	}
	if r.sources[obj.Namespace] == nil {
		r.sources[obj.Namespace] = map[string]*Source{}
	}
	r.sources[obj.Namespace][obj.Name] = &Source{obj, SourceAccess{address, credentials.Login, credentials.TLS, *cmp.Or(problem, &endpoint.Problem{})}}
	return true
}

func secretNamesOfSource(spec *entregav1.EventSourceSpec) []string {
	names := []string{spec.CredentialsSecretName}
	if spec.TLS != nil {
		names = append(names, spec.TLS.SecretName)
	}
	return names
}

// Sources returns those of a namespace, or of all, in the order of their namespaces and names.
func (r *Registry) Sources(namespace string) (list []*Source) {
	r.mu.RLock()
	for name, byName := range r.sources {
		for _, s := range byName {
			if namespace == "" || name == namespace {
				list = append(list, s)
			}
		}
	}
	r.mu.RUnlock()
	slices.SortFunc(list, func(a, b *Source) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return list
}
