package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

type exporter struct {
	conn               *cli.Connection
	streams            *cli.Streams
	tenant, fileFormat cli.Word
	selector           string
	secrets            bool
}

func newExportCommand(conn *cli.Connection, streams *cli.Streams) *cobra.Command {
	c := &exporter{conn: conn, streams: streams}
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write endpoints as CSV or JSON Lines, which import reads",
		Long: `Write each endpoint's tenant, url, events, externalId, name and locks to FILE,
which only you can read, or else to standard output. Signing secrets and headers
are left out unless you ask for them, which the audit trail records.`,
		Example: `  kubectl entrega export --tenant acme

  # Copy every endpoint to another namespace
  kubectl entrega export --secrets -n shop | kubectl entrega import - -n staging`,
		Args:              cli.Takes(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              c.conn.Online(func(ctx context.Context, args []string) error { return c.export(ctx, strings.Join(args, "")) }),
	}
	cmd.Flags().BoolVar(&c.secrets, "secrets", false, "Add signing secrets and headers")
	cmd.Flags().Var(&c.fileFormat, "format", "csv or jsonl (default by FILE's name, or csv)")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "Only endpoints with these labels")
	cmd.Flags().Var(&c.tenant, "tenant", "Only this tenant's endpoints")
	cli.CompleteWith(cmd, "format", "csv", "jsonl")
	return cmd
}

func (c *exporter) export(ctx context.Context, path string) error {
	format := "csv"
	if c.streams.Format == display.JSON || slices.Contains([]string{".jsonl", ".ndjson", ".json"}, strings.ToLower(filepath.Ext(path))) {
		format = "jsonl"
	}
	format = cmp.Or(strings.ToLower(string(c.fileFormat)), format)
	if format != "csv" && format != "jsonl" || c.streams.Format == display.YAML {
		return errors.New("export writes --format csv or jsonl; for manifests, use kubectl get whe -o yaml")
	}
	endpoints, err := c.conn.Client.EndpointsWith(ctx, c.selector, cluster.Tenant, string(c.tenant))
	if err != nil {
		return err
	}
	var lookup endpoint.SecretLookup
	if c.secrets {
		if lookup, err = secretLookup(ctx, c.conn.Client); err != nil {
			return err
		}
	}
	rows := make([]endpointfile.Row, len(endpoints))
	var errs []error
	partial := 0
	identities := map[string]bool{}
	for i := range endpoints {
		obj := &endpoints[i]
		if rows[i], err = rowOf(obj, lookup); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", obj.Name, err))
		}
		// Import could not tell two such rows apart.
		if identities[rows[i].Identity()] && rows[i].ExternalID == "" {
			rows[i].Name = obj.Name
		}
		identities[rows[i].Identity()] = true
		if cluster.Inactive(obj) || setting.HasUnexported(&obj.Spec) {
			partial++
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if c.secrets {
		act := cluster.Act{Action: "secret.exported", Tenant: string(c.tenant), Endpoints: len(rows)}
		if err := c.conn.Client.REST().Record(ctx, act); err != nil {
			return fmt.Errorf("nothing was exported, since the audit trail must record an export of secrets: %w", err)
		}
	}
	slices.SortStableFunc(rows, func(a, b endpointfile.Row) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ExternalID, b.ExternalID), cmp.Compare(a.URL, b.URL))
	})
	text := endpointfile.JSONLines(rows)
	if format == "csv" {
		text = endpointfile.CSV(rows, c.secrets)
	}
	if path == "" || path == "-" {
		c.streams.Out.File(text)
	} else if err := writePrivately(path, text); err != nil {
		return err
	}
	c.streams.Log.Textf("Exported %s%s.", countEndpoints(len(rows)), map[bool]string{false: ", without secrets and headers; --secrets adds them"}[c.secrets])
	if partial > 0 {
		c.streams.Warnf("the file has no column for the other settings of %s, such as a filter or being disabled; kubectl get whe -o yaml has them all",
			countEndpoints(partial))
	}
	return nil
}

func countEndpoints(n int) string { return display.Count(n, "endpoint", "endpoints") }

// writePrivately writes a file that only its owner can read, even if it was there already with wider permissions.
func writePrivately(path, text string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

func secretLookup(ctx context.Context, client cluster.Client) (endpoint.SecretLookup, error) {
	secrets, err := client.EndpointSecrets(ctx)
	if err != nil {
		return nil, err
	}
	byName := make(map[string]*corev1.Secret, len(secrets))
	for i := range secrets {
		byName[secrets[i].Name] = &secrets[i]
	}
	return func(name string) (*corev1.Secret, bool) { return byName[name], byName[name] != nil }, nil
}

// anySecret stands in for the dispatcher's defaults, which the plugin cannot know. With signatures, any text is a secret.
var anySecret = endpoint.Defaults{Signatures: []entregav1.Signature{{Preset: "github"}}}

// rowOf returns an endpoint's row. The row has no secret and no headers if lookup is nil, or if there is an error.
func rowOf(obj *entregav1.WebhookEndpoint, lookup endpoint.SecretLookup) (endpointfile.Row, error) {
	spec := &obj.Spec
	row := endpointfile.Row{Tenant: spec.Tenant, URL: spec.URL, Events: spec.Events, ExternalID: spec.ExternalID, Name: strings.TrimSpace(spec.DisplayName)}
	row.Locked = spec.Locked
	if row.Name == "" && !endpoint.MadeByREST(obj) {
		row.Name = obj.Name
	}
	if lookup == nil {
		return row, nil
	}
	resolved, problem := endpoint.Resolve(obj, lookup, anySecret)
	if problem != nil {
		return row, errors.New(problem.Message)
	}
	credentials := resolved.Credentials
	row.Secret = credentials.Secret
	if len(credentials.Headers) > 0 {
		row.Headers = map[string]string{}
	}
	for name := range credentials.Headers {
		row.Headers[name] = credentials.Headers.Get(name)
	}
	return row, nil
}
