package registry

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/brokerurl"
	"github.com/entrega-dev/entrega/internal/endpointspec"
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
	Problem endpointspec.Problem
}

// sources has them by namespace and name. The registry's mutex guards it.
type sources map[string]map[string]*Source

func (r *Registry) watchSources(ctx context.Context) {
	var loops sync.WaitGroup
	for namespace, n := range r.listings {
		watch := &kubecache.OptionalWatch[*entregav1.EventSource]{
			Client: r.client, Example: &entregav1.EventSource{}, EmptyList: &entregav1.EventSourceList{}, Kind: "EventSource",
			WithoutRights: "no new source is read", Namespace: namespace, Logger: r.opts.Logger, MayBeRefused: n.endpoints.current,
			Put: func(obj *entregav1.EventSource) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.putSource(obj)
			},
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

// putSource needs the mutex, as resolveSourcesOf does.
func (r *Registry) putSource(obj *entregav1.EventSource) {
	address, resolved, problem := endpointspec.ResolveSource(&obj.Spec, func(name string) (*corev1.Secret, bool) { return r.secret(obj.Namespace, name) })
	credentials := credentialsOf(&resolved)
	if r.sources[obj.Namespace] == nil {
		r.sources[obj.Namespace] = map[string]*Source{}
	}
	r.sources[obj.Namespace][obj.Name] = &Source{obj, SourceAccess{address, credentials.Login, credentials.TLS, *cmp.Or(problem, &endpointspec.Problem{})}}
}

func (r *Registry) resolveSourcesOf(secret client.ObjectKey) {
	for _, s := range r.sources[secret.Namespace] {
		if spec := &s.Object.Spec; spec.CredentialsSecretName == secret.Name || spec.TLS != nil && spec.TLS.SecretName == secret.Name {
			r.putSource(s.Object)
		}
	}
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
