package watch

import (
	"cmp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func (c *Cache) putSource(obj *entregav1.EventSource) {
	for installed := false; !installed; {
		installed = c.tryInstallSource(obj, c.opts.Sources.Get(obj.Namespace, obj.Name))
	}
}

// removeSource takes the mutex so that a rebuild under way cannot put the source back.
func (c *Cache) removeSource(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opts.Sources.Remove(key.Namespace, key.Name)
}

// rebuildSources brings the sources that name a Secret up to date with it.
func (c *Cache) rebuildSources(secret client.ObjectKey) {
	for _, s := range c.opts.Sources.List(secret.Namespace) {
		for s != nil && slices.Contains(secretNamesOfSource(&s.Object.Spec), secret.Name) && !c.tryInstallSource(s.Object, s) {
			s = c.opts.Sources.Get(s.Object.Namespace, s.Object.Name)
		}
	}
}

// tryInstallSource is tryInstall for a source.
func (c *Cache) tryInstallSource(obj *entregav1.EventSource, previous *sources.Source) bool {
	secrets := c.secretsOf(obj.Namespace, secretNamesOfSource(&obj.Spec))
	address, credentials, problem := endpoint.ResolveSource(&obj.Spec, secrets.lookup)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opts.Sources.Get(obj.Namespace, obj.Name) != previous || !c.secrets.stillHas(obj.Namespace, secrets) {
		return false
	}
	c.opts.Sources.Put(&sources.Source{Object: obj, Access: sources.Access{
		Address: address, Login: credentials.Login, TLS: credentials.TLS, Problem: *cmp.Or(problem, &endpoint.Problem{}),
	}})
	return true
}

func secretNamesOfSource(spec *entregav1.EventSourceSpec) []string {
	names := []string{spec.CredentialsSecretName}
	if spec.TLS != nil {
		names = append(names, spec.TLS.SecretName)
	}
	return names
}
