package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const (
	namespace = "default"
	sample    = "config/samples/basic.yaml"
	event     = `{"field":"order.created","payload":{"id":1,"amount":250}}`
)

//go:embed next-steps.txt
var nextSteps string

// tour shows a first delivery, and then what to try by hand.
type tour struct {
	system      *system.System
	receiver    *receiver
	root, state string
	api         apicall.Caller
	// published counts the demo's events.
	published int
}

func (t *tour) deliverFirstEvent(ctx context.Context) (err error) {
	t.api.URL = t.system.URL
	if t.api.Key, err = t.system.NewKey(ctx, namespace, system.KeyOptions{}); err != nil {
		return err
	}
	if err := t.applySample(ctx); err != nil {
		return fmt.Errorf("apply %s: %w", sample, err)
	}
	fmt.Println("Publishing", event)
	if err := t.api.Post(ctx, "/events", []byte(event)); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	select {
	case <-t.receiver.verified:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Minute):
		return errors.New("no verified delivery arrived within a minute\n" + t.system.Logs())
	}
}

func (t *tour) applySample(ctx context.Context) error {
	manifest, err := os.ReadFile(filepath.Join(t.root, sample))
	if err != nil {
		return err
	}
	var endpoint entregav1.WebhookEndpoint
	if err := yaml.UnmarshalStrict(manifest, &endpoint); err != nil {
		return err
	}
	endpoint.Namespace = namespace
	endpoint.Spec.URL = t.receiver.url + "/hooks/" + endpoint.Name
	fmt.Printf("Applying %s, pointed at %s\n", sample, endpoint.Spec.URL)
	return t.system.CreateEndpoint(ctx, &endpoint)
}

// printNextSteps also writes .local/env and .local/kubeconfig, which the steps use.
func (t *tour) printNextSteps(ctx context.Context, out io.Writer) error {
	kubectl, err := programs.Kubernetes("kubectl")
	portal, portalErr := t.portalLink(ctx)
	console, consoleErr := t.consoleLink(ctx)
	if err := errors.Join(err, portalErr, consoleErr); err != nil {
		return err
	}
	credentials, err := os.ReadFile(t.system.Kubeconfig)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(t.state, "kubeconfig")
	env := fmt.Sprintf("export KUBECONFIG=%s\nexport PATH=%s:%s:\"$PATH\"\nexport URL=%s KEY=%s RECEIVER=%s\n",
		quote(kubeconfig), quote(filepath.Join(t.root, "bin")), quote(filepath.Dir(kubectl)),
		quote(t.system.URL), t.api.Key, t.receiver.url)
	if err := errors.Join(
		os.WriteFile(kubeconfig, credentials, 0o600),
		os.WriteFile(filepath.Join(t.state, "env"), []byte(env), 0o600),
	); err != nil {
		return err
	}
	return template.Must(template.New("").Parse(nextSteps)).Execute(out, map[string]string{
		"URL": t.system.URL, "Key": t.api.Key, "Receiver": t.receiver.url, "Kubeconfig": kubeconfig,
		"Env": quote(filepath.Join(t.state, "env")), "Portal": portal, "Console": console,
	})
}

// quote makes one shell word of a path.
func quote(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
