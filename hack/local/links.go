package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

// portalTenant is the customer whose portal the tour links to.
const portalTenant = "acme"

const consoleToken = `{"apiVersion": "history.entrega.dev/v1", "kind": "ConsoleToken", "metadata": {"name": "tour"}}`

func (t *tour) portalLink(ctx context.Context) (string, error) {
	token, err := apicall.Data[struct{ PortalURL string }](ctx, t.api, http.MethodPost, "/tenants/"+portalTenant+"/tokens", []byte(`{"name":"Tour","expiresIn":"24h"}`))
	return token.PortalURL, err
}

func (t *tour) consoleLink(ctx context.Context) (string, error) {
	token, err := t.create(ctx, consoleToken, "--validate=false", "--output=jsonpath={.status.token}")
	return t.system.URL + "/portal/#token=" + token, err
}

// create gives manifests to kubectl.
func (t *tour) create(ctx context.Context, manifests string, flags ...string) (string, error) {
	file := filepath.Join(t.system.Dir, "manifests.yaml")
	if err := os.WriteFile(file, []byte(manifests), 0o600); err != nil {
		return "", err
	}
	return t.system.Kubectl(ctx, append([]string{"create", "--namespace=" + namespace, "--filename=" + file}, flags...)...)
}
