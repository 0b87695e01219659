package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/endpointfile"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// importRetries is how often a request is repeated while the dispatcher is busy or away.
const importRetries = 4

// importer is one run of import.
type importer struct {
	*session
	file           inputFile
	ignored        []string
	dryRun, update bool
	// generateSecrets allows a new endpoint whose row leaves the column of secrets empty.
	generateSecrets bool

	secretsForbidden bool
	// known holds the ids of the endpoints that were there before.
	known  map[string]bool
	steps  []importStep
	faults []endpointfile.Fault
}

func newImportCommand(s *session) *cobra.Command {
	im := &importer{session: s, known: map[string]bool{}}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Create endpoints from CSV or JSON Lines",
		Long: `Create an endpoint for each row of a CSV or JSON Lines file. The columns are
url and, as you need them, tenant, events, secret, externalId, name and headers.
Every row is checked before one is written. The endpoints are made as through
REST, so customers can edit them in the portal.

It is safe to run again. A row stands for the tenant's endpoint with the same
externalId, or else the same URL, and that is left alone without --update.`,
		Example: `  kubectl entrega import customers.csv --dry-run
  kubectl entrega import customers.csv

  # Bring over what has changed in the old system since
  kubectl entrega import customers.csv --update`,
		RunE: s.online(func(ctx context.Context, _ []string) error { return im.run(ctx) }),
	}
	im.file.addFlags(cmd)
	cmd.Flags().BoolVar(&im.dryRun, "dry-run", false, "Check every row, and write nothing")
	cmd.Flags().BoolVar(&im.update, "update", false, "Change endpoints that differ from their rows")
	cmd.Flags().BoolVar(&im.generateSecrets, "generate-secrets", false, "Give a new secret to each row whose secret is empty")
	cmd.Flags().StringSliceVar(&im.ignored, "ignore-columns", nil, "Columns to pass over, such as created_at,notes")
	return cmd
}

func (im *importer) run(ctx context.Context) error {
	text, err := im.readText(ctx, im.file)
	if err != nil {
		return err
	}
	rows, faults := endpointfile.Read(text, im.ignored)
	if im.faults = faults; len(rows) > 0 {
		stored, err := im.storedEndpoints(ctx, rows)
		if err != nil {
			return err
		}
		im.steps, faults = planImport(rows, stored, im.update)
		im.faults = append(im.faults, faults...)
		if !im.generateSecrets {
			im.faults = append(im.faults, missingSecrets(im.steps)...)
		}
		if err := im.eachWrite(ctx, "Checking", true); err != nil {
			return err
		}
	}
	if len(im.faults) > 0 {
		return im.refuse()
	}
	if !im.dryRun {
		err = im.eachWrite(ctx, "Writing", false)
	}
	return im.report(err)
}

// storedEndpoints reads Secrets only if a row has something to compare with them.
func (im *importer) storedEndpoints(ctx context.Context, rows []endpointfile.Row) ([]storedEndpoint, error) {
	endpoints, err := im.client.Endpoints(ctx, "")
	if err != nil {
		return nil, err
	}
	var lookup endpoint.SecretLookup
	if len(endpoints) > 0 && slices.ContainsFunc(rows, func(row endpointfile.Row) bool { return row.Secret != "" || len(asStored(row).Headers) > 0 }) {
		if lookup, err = im.secretLookup(ctx); apierrors.IsForbidden(err) {
			im.secretsForbidden = true
			im.warnf("you may not list Secrets, so the secrets and headers of existing endpoints are neither compared nor updated")
		} else if err != nil {
			return nil, err
		}
	}
	stored := make([]storedEndpoint, len(endpoints))
	for i := range endpoints {
		obj := &endpoints[i]
		row, _ := rowOf(obj, lookup) // A broken Secret leaves the credentials unknown.
		stored[i] = storedEndpoint{Row: row, id: endpoint.IDOf(obj), madeByREST: endpoint.MadeByREST(obj)}
		im.known[stored[i].id] = true
	}
	return stored, nil
}

// eachWrite sends every step that writes. A refusal of one row is a fault, and any other error ends it.
func (im *importer) eachWrite(ctx context.Context, label string, dryRun bool) error {
	var steps []*importStep
	for i := range im.steps {
		if im.steps[i].writes() {
			steps = append(steps, &im.steps[i])
		}
	}
	var (
		mu   sync.Mutex
		done int64
	)
	defer im.log.EndProgress()
	return inParallel(ctx, len(steps), func(running context.Context, i int) error {
		if running.Err() != nil {
			return nil
		}
		// One row's failure does not cut short those in flight, so that the count of what was written is right.
		err := im.send(ctx, steps[i], dryRun)
		mu.Lock()
		defer mu.Unlock()
		if refusal, ok := errors.AsType[*cluster.RESTError](err); ok && aboutRow(refusal, steps[i]) {
			im.faults = append(im.faults, endpointfile.Fault{Line: steps[i].Line, Message: refusal.Message})
		} else if err != nil {
			return err
		}
		done++
		im.log.LabelledProgress(label, done, int64(len(steps)))
		return nil
	})
}

// aboutRow tells a refusal of what a row says from one that every row would get.
func aboutRow(refusal *cluster.RESTError, step *importStep) bool {
	switch refusal.Status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	case http.StatusForbidden, http.StatusNotFound:
		return step.Action == actionUpdate
	default:
		return false
	}
}

func (im *importer) send(ctx context.Context, step *importStep, dryRun bool) error {
	row := &step.row
	settings := cluster.EndpointSettings{URL: row.URL, Events: row.Events, ExternalID: row.ExternalID, Name: row.Name, Headers: row.Headers}
	if step.Action == actionUpdate {
		return im.sendUpdate(ctx, step, settings, dryRun)
	}
	settings.Tenant, settings.Secret = row.Tenant, row.Secret
	if endpoint.PublicKey(row.Secret) != "" {
		settings.SigningKeyType = entregav1.SigningKeyEd25519
	}
	// The key makes a repeat harmless, and finds the endpoint of a row without an externalId after its URL has been changed.
	key := fmt.Sprintf("import-%x", sha256.Sum256([]byte(row.Identity())))
	return retrying(ctx, func() error {
		switch id, err := im.client.CreateEndpoint(ctx, settings, key, dryRun); {
		case err != nil:
			return err
		case im.known[id]:
			step.ID, step.Action, step.Differs = id, actionKeep, []string{"url"}
			if im.update {
				step.Action = actionUpdate
				return im.send(ctx, step, dryRun)
			}
		case !dryRun:
			step.ID, step.Written = id, true
		}
		return nil
	})
}

func (im *importer) sendUpdate(ctx context.Context, step *importStep, settings cluster.EndpointSettings, dryRun bool) error {
	if im.secretsForbidden {
		settings.Headers = nil
	}
	err := retrying(ctx, func() error { return im.client.ChangeEndpoint(ctx, step.ID, settings, dryRun) })
	if key := rand.Text(); err == nil && slices.Contains(step.Differs, "secret") {
		err = retrying(ctx, func() error { return im.client.SetSecret(ctx, step.ID, step.row.Secret, key, dryRun) })
	}
	step.Written = err == nil && !dryRun
	return err
}

func retrying(ctx context.Context, request func() error) error {
	for retry := 0; ; retry++ {
		err := request()
		if retry == importRetries || !cluster.Transient(err) {
			return err
		}
		if pause(ctx, time.Second/4<<retry) != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
}
